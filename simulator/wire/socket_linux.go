package wire

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"coppice/traffic/packet"
)

const (
	addressBytes, tagBytes = 12, 4
	// largestFrame is what the kernel may merge packets into.
	largestFrame = 1 << 19
	socketBuffer = 4 << 20
)

// socket is a packet socket. One goroutine receives, and any may send.
type socket struct {
	name            string
	file            *os.File
	conn            syscall.RawConn
	buffer, control []byte
}

func openSocket(name string) (*socket, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, errors.New("no such interface")
	}
	// With no protocol yet, it hears nothing before it is bound to its interface.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	everyProtocol := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	s := &socket{
		name: name, file: os.NewFile(uintptr(fd), name),
		buffer: make([]byte, largestFrame), control: make([]byte, unix.CmsgSpace(int(unsafe.Sizeof(unix.TpacketAuxdata{})))),
	}
	s.conn, err = s.file.SyscallConn()
	err = errors.Join(err,
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_AUXDATA, 1),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer),
		unix.SetsockoptPacketMreq(fd, unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &unix.PacketMreq{Ifindex: int32(link.Index), Type: unix.PACKET_MR_PROMISC}),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: link.Index}))
	if err != nil {
		return nil, errors.Join(err, s.file.Close())
	}
	return s, nil
}

// receive returns the next frame that arrives, as it was on the wire. It lasts until the next call.
func (s *socket) receive() (frame []byte, pending offload, err error) {
	var size, controlSize, flags int
	readErr := s.conn.Read(func(fd uintptr) bool {
		for {
			var from unix.Sockaddr
			size, controlSize, flags, from, err = unix.Recvmsg(int(fd), s.buffer, s.control, 0)
			if link, ok := from.(*unix.SockaddrLinklayer); !ok || link.Pkttype != unix.PACKET_OUTGOING {
				return !errors.Is(err, unix.EAGAIN)
			}
		}
	})
	if err = errors.Join(readErr, err); err != nil {
		return nil, pending, err
	}
	if flags&unix.MSG_TRUNC != 0 || size < len(pending) {
		return nil, pending, unix.EMSGSIZE
	}
	start := copy(pending[:], s.buffer)
	// The kernel takes the outer VLAN tag out of the frame, and reports it apart.
	if protocol, tag, tagged := vlanOf(s.control[:controlSize]); tagged {
		start -= tagBytes
		copy(s.buffer[start:], s.buffer[start+tagBytes:][:addressBytes])
		binary.BigEndian.PutUint32(s.buffer[start+addressBytes:], uint32(protocol)<<16|uint32(tag))
		pending = pending.moved(tagBytes)
	}
	return s.buffer[start:size], pending, nil
}

func vlanOf(control []byte) (protocol, tag uint16, tagged bool) {
	if len(control) < unix.CmsgLen(int(unsafe.Sizeof(unix.TpacketAuxdata{}))) {
		return 0, 0, false
	}
	aux := (*unix.TpacketAuxdata)(unsafe.Pointer(&control[unix.CmsgLen(0)]))
	if protocol = packet.EtherTypeVLAN; aux.Status&unix.TP_STATUS_VLAN_TPID_VALID != 0 {
		protocol = aux.Vlan_tpid
	}
	return protocol, aux.Vlan_tci, aux.Status&unix.TP_STATUS_VLAN_VALID != 0
}

func (s *socket) send(frame []byte, pending offload) (err error) {
	writeErr := s.conn.Write(func(fd uintptr) bool {
		_, err = unix.Writev(int(fd), [][]byte{pending[:], frame})
		return !errors.Is(err, unix.EAGAIN)
	})
	return errors.Join(writeErr, err)
}
