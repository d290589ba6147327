package wire

import "encoding/binary"

// offload is the kernel's virtio_net_hdr: the checksum and segmenting that a frame
// still needs. Passing it on lets hosts on virtual links talk with their default settings.
type offload [10]byte

const (
	flagsAt, segmentingAt, headerBytesAt, checksumStartAt = 0, 1, 2, 6

	needsChecksum = 1
)

func (o offload) merged() bool { return o[segmentingAt] != 0 }

// moved allows for bytes that were put in, or taken out, before the IP header.
func (o offload) moved(bytes int) offload {
	o[flagsAt] &= needsChecksum
	for _, at := range [...]int{headerBytesAt, checksumStartAt} {
		if offset := binary.NativeEndian.Uint16(o[at:]); offset != 0 {
			binary.NativeEndian.PutUint16(o[at:], offset+uint16(bytes))
		}
	}
	return o
}
