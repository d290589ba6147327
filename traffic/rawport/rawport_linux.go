package rawport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	addressBytes = 12
	tagBytes     = 4
	maxFrame     = 1 << 16
)

// Port is an interface in promiscuous mode. One goroutine may read while others write.
type Port struct {
	file            *os.File
	conn            syscall.RawConn
	buffer, control []byte
}

// Open attaches to an interface. The port receives nothing that this machine sends.
func Open(name string) (*Port, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("interface %s: %w", name, err)
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("interface %s needs CAP_NET_RAW: %w", name, err)
	}
	everyProtocol := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	promiscuous := &unix.PacketMreq{Ifindex: int32(link.Index), Type: unix.PACKET_MR_PROMISC}
	p := &Port{file: os.NewFile(uintptr(fd), name), buffer: make([]byte, tagBytes+maxFrame), control: make([]byte, 64)}
	p.conn, err = p.file.SyscallConn()
	if err = errors.Join(err,
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_AUXDATA, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20),
		unix.SetsockoptPacketMreq(fd, unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, promiscuous),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: link.Index}),
	); err != nil {
		return nil, errors.Join(fmt.Errorf("interface %s: %w", name, err), p.Close())
	}
	return p, nil
}

// Read waits for a frame, which lasts until the next call. Close ends the wait with an error.
func (p *Port) Read() ([]byte, error) {
	for {
		var size, controlSize int
		var from unix.Sockaddr
		var failure error
		if err := p.conn.Read(func(fd uintptr) bool {
			size, controlSize, _, from, failure = unix.Recvmsg(int(fd), p.buffer[tagBytes:], p.control, 0)
			return failure != unix.EAGAIN
		}); err != nil {
			return nil, err
		}
		if failure != nil {
			return nil, os.NewSyscallError("recvmsg", failure)
		}
		if from.(*unix.SockaddrLinklayer).Pkttype != unix.PACKET_OUTGOING {
			return p.retag(size, p.control[:controlSize]), nil
		}
	}
}

// retag puts back the outer VLAN tag, which the kernel takes off and reports apart.
func (p *Port) retag(size int, control []byte) []byte {
	var about unix.TpacketAuxdata
	_, err := binary.Decode(control[min(unix.CmsgLen(0), len(control)):], binary.NativeEndian, &about)
	if err != nil || about.Status&unix.TP_STATUS_VLAN_VALID == 0 {
		return p.buffer[tagBytes : tagBytes+size]
	}
	copy(p.buffer, p.buffer[tagBytes:tagBytes+addressBytes])
	binary.BigEndian.PutUint32(p.buffer[addressBytes:], uint32(about.Vlan_tpid)<<16|uint32(about.Vlan_tci))
	return p.buffer[:tagBytes+size]
}

// Write sends a frame.
func (p *Port) Write(frame []byte) error {
	_, err := p.file.Write(frame)
	return err
}

// Close detaches from the interface.
func (p *Port) Close() error { return p.file.Close() }
