package rawport

import "encoding/binary"

// Offload is the kernel's virtio_net_hdr: the checksum and segmenting that a frame
// still needs. A forwarder that passes it on lets hosts on virtual links talk with their default settings.
type Offload [10]byte

const (
	flagsAt, segmentingAt, headerBytesAt, checksumStartAt = 0, 1, 2, 6

	needsChecksum = 1
)

// Merged reports whether the frame stands for several packets.
func (o Offload) Merged() bool { return o[segmentingAt] != 0 }

// Moved allows for bytes that were put in, or taken out, before the IP header.
func (o Offload) Moved(bytes int) Offload {
	o[flagsAt] &= needsChecksum
	for _, at := range [...]int{headerBytesAt, checksumStartAt} {
		if offset := binary.NativeEndian.Uint16(o[at:]); offset != 0 {
			binary.NativeEndian.PutUint16(o[at:], offset+uint16(bytes))
		}
	}
	return o
}
