package rawport

import (
	"errors"

	"golang.org/x/sys/unix"
)

// maxMergedFrame is the most that the kernel merges packets into.
const maxMergedFrame = 1 << 19

// Forwarder is a Port whose frames come and go with their Offload.
type Forwarder struct{ port *Port }

// OpenForwarder is Open for a Forwarder.
func OpenForwarder(name string) (*Forwarder, error) {
	p, err := Open(name)
	if err != nil {
		return nil, err
	}
	p.buffer = make([]byte, tagBytes+maxMergedFrame)
	var failure error
	err = p.conn.Control(func(fd uintptr) { failure = unix.SetsockoptInt(int(fd), unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1) })
	if err = errors.Join(err, failure); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return &Forwarder{p}, nil
}

// Read is Port.Read.
func (f *Forwarder) Read() (frame []byte, pending Offload, failure error) {
	p := f.port
	var size, controlSize int
	err := p.conn.Read(func(fd uintptr) bool {
		for {
			var from unix.Sockaddr
			size, controlSize, _, from, failure = unix.RecvmsgBuffers(int(fd), [][]byte{pending[:], p.buffer[tagBytes:]}, p.control, 0)
			if link, ok := from.(*unix.SockaddrLinklayer); !ok || link.Pkttype != unix.PACKET_OUTGOING {
				return failure != unix.EAGAIN
			}
		}
	})
	if err = errors.Join(err, failure); err != nil {
		return nil, pending, err
	}
	size = max(0, size-len(pending))
	frame = p.retag(size, p.control[:controlSize])
	return frame, pending.Moved(len(frame) - size), nil
}

// Write sends a frame.
func (f *Forwarder) Write(frame []byte, pending Offload) (failure error) {
	err := f.port.conn.Write(func(fd uintptr) bool {
		_, failure = unix.Writev(int(fd), [][]byte{pending[:], frame})
		return failure != unix.EAGAIN
	})
	return errors.Join(err, failure)
}

// Close detaches from the interface.
func (f *Forwarder) Close() error { return f.port.Close() }
