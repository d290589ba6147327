package packet

import (
	"bytes"
	"math/rand/v2"
	"net"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"coppice/model"
)

func TestPlacesFollowTheSources(t *testing.T) {
	places := map[model.Source]int{
		model.IPLength: IPLength, model.Protocol: Protocol, model.DontFragment: DontFragment, model.TTL: TTL,
		model.DSCP: DSCP, model.IsIPv6: IsIPv6, model.IPHeaderLength: IPHeaderLength, model.SrcPort: SrcPort,
		model.DstPort: DstPort, model.TCPFin: TCPFin, model.TCPSyn: TCPSyn, model.TCPRst: TCPRst,
		model.TCPPsh: TCPPsh, model.TCPAck: TCPAck, model.TCPUrg: TCPUrg, model.TCPWindow: TCPWindow,
		model.TCPHeaderLength: TCPHeaderLength, model.UDPLength: UDPLength, model.IngressPort: IngressPort,
		model.QueueDepth: QueueDepth, model.Time: Time, model.SrcAddr0: SrcAddr0, model.SrcAddr1: SrcAddr1,
		model.SrcAddr2: SrcAddr2, model.SrcAddr3: SrcAddr3, model.DstAddr0: DstAddr0, model.DstAddr1: DstAddr1,
		model.DstAddr2: DstAddr2, model.DstAddr3: DstAddr3,
	}
	for i, info := range model.Sources {
		if place, known := places[info.Source]; !known || place != i {
			t.Errorf("%s is at %d, want %d", info.Source, place, i)
		}
	}
}

// taggedFrame comes from an independent encoder: two VLAN tags, IPv4 with options, TCP.
func taggedFrame(t testing.TB, fragmentOffset uint16, tos uint8) []byte {
	buffer := gopacket.NewSerializeBuffer()
	mac := net.HardwareAddr{2, 0, 0, 0, 0, 1}
	ip := &layers.IPv4{
		Version: 4, TOS: tos, Flags: layers.IPv4DontFragment, FragOffset: fragmentOffset, TTL: 61,
		Protocol: layers.IPProtocolTCP, SrcIP: net.IP{10, 0, 0, 1}, DstIP: net.IP{10, 0, 0, 2},
		Options: []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}},
	}
	tcp := &layers.TCP{SrcPort: 1234, DstPort: 443, SYN: true, URG: true, Window: 512}
	if err := tcp.SetNetworkLayerForChecksum(ip); err != nil {
		t.Fatal(err)
	}
	err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true},
		&layers.Ethernet{SrcMAC: mac, DstMAC: mac, EthernetType: layers.EthernetTypeQinQ},
		&layers.Dot1Q{Type: layers.EthernetTypeDot1Q}, &layers.Dot1Q{Type: layers.EthernetTypeIPv4}, ip, tcp)
	if err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

func TestTagsAndOptions(t *testing.T) {
	var p Packet
	p.Parse(taggedFrame(t, 0, 46<<2))
	want := Values{
		IPLength: 44, Protocol: 6, DontFragment: 1, TTL: 61, DSCP: 46, IPHeaderLength: 6, SrcPort: 1234, DstPort: 443,
		TCPSyn: 1, TCPUrg: 1, TCPWindow: 512, TCPHeaderLength: 5, SrcAddr3: 0x0a000001, DstAddr3: 0x0a000002,
	}
	if p.Values != want || !p.SelectedBy(model.Packets{IPv4: true, TCP: true}) {
		t.Errorf("got %+v", p)
	}
	if p.SelectedBy(model.Packets{IPv6: true, TCP: true}) || p.SelectedBy(model.Packets{IPv4: true, UDP: true, Other: true}) {
		t.Error("selected by a model for other packets")
	}
}

func TestLaterFragmentHasNoPorts(t *testing.T) {
	var p Packet
	p.Parse(taggedFrame(t, 185, 0))
	if p.Transport != Other || p.Values[DstPort] != 0 || p.Values[Protocol] != ProtocolTCP || !p.SelectedBy(model.AllIP) {
		t.Errorf("got %+v", p)
	}
}

func TestCutShortAtEveryByte(t *testing.T) {
	frame := taggedFrame(t, 0, 0)
	for size := range len(frame) {
		var p Packet
		if p.Parse(frame[:size:size]); !p.CutShort || p.SelectedBy(model.AllIP) {
			t.Errorf("%d bytes: got %+v", size, p)
		}
	}
}

func TestSetDSCPKeepsTheChecksumAndECN(t *testing.T) {
	for dscp := range uint8(64) {
		frame := taggedFrame(t, 0, 9<<2|1)
		var p Packet
		p.Parse(frame)
		if SetDSCP(frame[p.NetworkAt:], dscp); !bytes.Equal(frame, taggedFrame(t, 0, dscp<<2|1)) {
			t.Errorf("DSCP %d: got %x", dscp, frame)
		}
	}
}

func TestBuiltFramesParseBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	shims := []Shim{{0x88b5, Layout{1, 4}}, {0x88b6, Layout{2}}}
	headers := []Header{{shims[0], []uint32{7, 1 << 31}}, {shims[1], []uint32{513}}}
	for range 2000 {
		var want Values
		for i, info := range model.Sources {
			want[i] = random.Uint32() & model.MaxOf(info.Bits)
		}
		want[Protocol] = []uint32{ProtocolTCP, ProtocolUDP, 1}[random.IntN(3)]
		var p, bare Packet
		frame := Append(nil, &want, headers...)
		p.Parse(frame, shims...)
		for i, value := range p.Values {
			if value != 0 && value != want[i] && i != IPHeaderLength {
				t.Fatalf("%s is %d, want %d", model.Sources[i].Source, value, want[i])
			}
		}
		if again := Append(nil, &p.Values, headers...); !bytes.Equal(again, frame) || !p.SelectedBy(model.AllIP) {
			t.Fatalf("the parser lost a value of %x", frame)
		}
		got := make([]uint32, 2)
		if shims[0].Layout.Read(frame[p.ShimAt[0]:], got); !slices.Equal(got, headers[0].Values) {
			t.Fatalf("shim holds %v", got)
		}
		stripped := p.AppendWithHeaders(nil, frame, nil)
		if bare.Parse(stripped); bare.Values != p.Values || !bytes.Equal(bare.AppendWithHeaders(nil, stripped, headers), frame) {
			t.Fatalf("taking the shims off and on changed %x", frame)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(taggedFrame(f, 0, 0))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var p Packet
		if p.Parse(frame); !bytes.Equal(p.AppendWithHeaders(nil, frame, nil), frame) {
			t.Error("the frame changed")
		}
	})
}

func BenchmarkParse(b *testing.B) {
	frame := taggedFrame(b, 0, 0)
	b.ReportAllocs()
	var p Packet
	for b.Loop() {
		p.Parse(frame)
	}
}
