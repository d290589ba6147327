package traffic

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"coppice/traffic/packet"
)

// ErrCutOff means that a capture ends inside a packet. The packets before it are sound.
var ErrCutOff = errors.New("the capture is cut off")

// Packet is an Ethernet frame and the time at which it was seen.
type Packet struct {
	Frame []byte
	Time  time.Time
}

// Ticks is the packet's time as a switch has it in model.Time.
func (p Packet) Ticks() uint32 { return packet.Ticks(p.Time.UnixNano()) }

// Packets yields the packets of a pcap or pcapng file, gzip or not. Linux cooked,
// loopback and raw IP packets are given an Ethernet header. A Frame is valid only until
// the next is yielded, and an error is the last thing yielded.
func Packets(path string) iter.Seq2[Packet, error] {
	return func(yield func(Packet, error) bool) {
		f, err := openFile(path)
		if err != nil {
			yield(Packet{}, err)
			return
		}
		defer f.close()
		if err := readPackets(f, yield); err != nil {
			yield(Packet{}, fmt.Errorf("%s: %w", path, err))
		}
	}
}

func readPackets(f *file, yield func(Packet, error) bool) error {
	source, link, err := packetSource(f)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w in its header", ErrCutOff)
	}
	if err != nil {
		return err
	}
	var scratch []byte
	for number := 1; ; number++ {
		data, info, err := source.ZeroCopyReadPacketData()
		switch {
		case err == io.EOF && len(data) == 0:
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF) || err == io.EOF:
			return fmt.Errorf("%w in packet %d", ErrCutOff, number)
		case err != nil:
			return fmt.Errorf("packet %d: %w", number, err)
		}
		if len(info.AncillaryData) > 0 {
			link, _ = info.AncillaryData[0].(layers.LinkType)
		}
		if link != layers.LinkTypeEthernet {
			if scratch, err = appendAsEthernet(scratch[:0], link, data); err != nil {
				return err
			}
			data = scratch
		}
		if !yield(Packet{Frame: data, Time: info.Timestamp}, nil) {
			return nil
		}
	}
}

// packetSource also returns the link type of a pcap file. In pcapng each packet has its own.
func packetSource(f *file) (gopacket.ZeroCopyPacketDataSource, layers.LinkType, error) {
	if !f.isCapture() {
		return nil, 0, errors.New("not a pcap or pcapng capture")
	}
	if f.startsWith(pcapngMagic) {
		reader, err := pcapgo.NewNgReader(f.Reader, pcapgo.NgReaderOptions{WantMixedLinkType: true})
		return reader, 0, err
	}
	reader, err := pcapgo.NewReader(f.Reader)
	if err != nil {
		return nil, 0, fmt.Errorf("the capture's header: %w", err)
	}
	return reader, reader.LinkType(), nil
}

// Link types by their numbers in capture files, where gopacket's depend on the system or are missing.
const (
	linkRawBSD     = 12
	linkRawOpenBSD = 14
	linkRaw        = 101
)

var linkNames = map[layers.LinkType]string{
	189: "Linux USB", 220: "Linux USB", 227: "SocketCAN", 239: "NFLOG", 253: "netlink",
}

// madeUpAddresses are the locally administered destination and source of a frame that had none.
var madeUpAddresses = []byte{2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1}

func appendAsEthernet(frame []byte, link layers.LinkType, data []byte) ([]byte, error) {
	frame = append(frame, madeUpAddresses...)
	switch link {
	case layers.LinkTypeLinuxSLL:
		return append(frame, data[min(14, len(data)):]...), nil
	case layers.LinkTypeLinuxSLL2:
		frame = append(frame, data[:min(2, len(data))]...)
		return append(frame, data[min(20, len(data)):]...), nil
	case layers.LinkTypeNull, layers.LinkTypeLoop:
		data = data[min(4, len(data)):]
		fallthrough
	case linkRaw, linkRawBSD, linkRawOpenBSD, layers.LinkTypeIPv4, layers.LinkTypeIPv6:
		etherType := layers.EthernetTypeIPv4
		if len(data) > 0 && data[0]>>4 == 6 {
			etherType = layers.EthernetTypeIPv6
		}
		return append(binary.BigEndian.AppendUint16(frame, uint16(etherType)), data...), nil
	}
	name, ok := linkNames[link]
	if !ok {
		name = link.String()
	}
	return nil, fmt.Errorf("link type %d (%s) is not supported: capture on Ethernet, Linux cooked or raw IP", link, name)
}

// WriteCapture writes packets as a pcap file with nanosecond times.
func WriteCapture(w io.Writer, packets []Packet) error {
	writer := pcapgo.NewWriterNanos(w)
	if err := writer.WriteFileHeader(1<<18, layers.LinkTypeEthernet); err != nil {
		return err
	}
	for _, p := range packets {
		info := gopacket.CaptureInfo{Timestamp: p.Time, CaptureLength: len(p.Frame), Length: len(p.Frame)}
		if err := writer.WritePacket(info, p.Frame); err != nil {
			return err
		}
	}
	return nil
}
