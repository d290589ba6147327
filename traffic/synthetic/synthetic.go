// Package synthetic makes up labelled traffic, for demonstrations and tests. Its
// classes overlap, so that a larger tree is a better one. It resembles no real network closely.
package synthetic

import (
	"bufio"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"coppice/traffic"
	"coppice/traffic/packet"
)

// Classes names the kinds of traffic, in the order in which training numbers them.
var Classes = []string{"attack", "video", "voice", "web"}

// Options says what traffic to make.
type Options struct {
	Seed    uint64
	Packets int
	// Shift, from 0 to 1, is the share of attack and video flows that have changed:
	// they arrive with other times to live, and attacks with the lengths of web traffic.
	Shift float64
	// Start is the time of the first flow. Zero means the start of 2026.
	Start time.Time
}

// Traffic is packets in the order of their times, and each one's place in Classes.
type Traffic struct {
	Packets []traffic.Packet
	Labels  []int
}

type labelled struct {
	traffic.Packet
	class int
}

// Generate makes traffic. Equal options give equal packets.
func Generate(options Options) Traffic {
	const meanFlowGap = 2 * time.Millisecond
	random := rand.New(rand.NewPCG(options.Seed, 0))
	at := options.Start
	if at.IsZero() {
		at = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	all := make([]labelled, 0, options.Packets+1000) // the last flow runs over
	for len(all) < options.Packets {
		kind := applications[random.IntN(len(applications))]
		if random.Float64() < options.Shift {
			kind = kind.shifted()
		}
		all = kind.appendFlow(all, at, random)
		at = at.Add(time.Duration(random.ExpFloat64() * float64(meanFlowGap)))
	}
	all = all[:options.Packets]
	slices.SortStableFunc(all, func(a, b labelled) int { return a.Time.Compare(b.Time) })
	made := Traffic{make([]traffic.Packet, 0, len(all)), make([]int, 0, len(all))}
	for _, p := range all {
		made.Packets, made.Labels = append(made.Packets, p.Packet), append(made.Labels, p.class)
	}
	return made
}

// WriteFolders writes a capture of each class into a folder of its name under dir, ready to train on.
func (t Traffic) WriteFolders(dir string) error {
	for class, name := range Classes {
		var own []traffic.Packet
		for i, p := range t.Packets {
			if t.Labels[i] == class {
				own = append(own, p)
			}
		}
		if err := os.MkdirAll(filepath.Join(dir, name), 0o755); err != nil {
			return err
		}
		if err := (Traffic{Packets: own}).WriteFile(filepath.Join(dir, name, name+".pcap")); err != nil {
			return err
		}
	}
	return nil
}

// WriteFile writes all packets as one capture.
func (t Traffic) WriteFile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return errors.Join(traffic.WriteCapture(out, t.Packets), out.Flush(), file.Close())
}

// Places in Classes.
const (
	attack = iota
	video
	voice
	web
)

// application is one way in which a class behaves. Pairs are for the client and the server.
type application struct {
	class    int
	protocol uint32
	// The server's port is one of so many from the first.
	port, ports uint32
	lengths     [2]float64
	ttls        [2]uint32
	replyShare  float64
	packets     float64
	gap         time.Duration
}

var applications = []application{
	{web, packet.ProtocolTCP, 443, 1, [2]float64{260, 700}, [2]uint32{64, 56}, 0.5, 14, 9 * time.Millisecond},
	{web, packet.ProtocolTCP, 80, 1, [2]float64{380, 900}, [2]uint32{128, 56}, 0.55, 10, 14 * time.Millisecond},
	{web, packet.ProtocolUDP, 443, 1, [2]float64{300, 620}, [2]uint32{64, 58}, 0.5, 12, 7 * time.Millisecond},
	{video, packet.ProtocolTCP, 443, 1, [2]float64{70, 1350}, [2]uint32{64, 60}, 0.75, 24, 2 * time.Millisecond},
	{video, packet.ProtocolUDP, 443, 1, [2]float64{90, 1250}, [2]uint32{128, 60}, 0.8, 24, 3 * time.Millisecond},
	{voice, packet.ProtocolUDP, 16384, 16384, [2]float64{200, 200}, [2]uint32{64, 54}, 0.5, 22, 10 * time.Millisecond},
	{voice, packet.ProtocolUDP, 3478, 4, [2]float64{130, 140}, [2]uint32{128, 52}, 0.5, 20, 10 * time.Millisecond},
	{attack, packet.ProtocolTCP, 1, 1024, [2]float64{50, 46}, [2]uint32{250, 64}, 0.3, 3, time.Millisecond},
	{attack, packet.ProtocolTCP, 443, 1, [2]float64{120, 90}, [2]uint32{48, 64}, 0.25, 16, 40 * time.Millisecond},
	{attack, packet.ProtocolUDP, 1024, 40000, [2]float64{520, 80}, [2]uint32{116, 64}, 0.05, 18, time.Millisecond / 2},
}

func (a application) shifted() application {
	switch a.class {
	case attack:
		a.lengths, a.ttls = [2]float64{300, 650}, [2]uint32{38, 34}
	case video:
		a.ttls = [2]uint32{250, 244}
	}
	return a
}

func (a application) appendFlow(all []labelled, at time.Time, random *rand.Rand) []labelled {
	// Addresses are from the range for benchmarks, RFC 2544.
	addresses := [2]uint32{0xc6120000 + random.Uint32N(1<<16), 0xc6130000 + random.Uint32N(1<<8)}
	ports := [2]uint32{32768 + random.Uint32N(28232), a.port + random.Uint32N(a.ports)}
	ttls := [2]uint32{a.ttls[0] - random.Uint32N(6), a.ttls[1] - random.Uint32N(6)}
	for i := range 1 + int(random.ExpFloat64()*a.packets) {
		side := 0
		if i > 0 && random.Float64() < a.replyShare {
			side = 1
		}
		length := uint32(min(max(a.lengths[side]*math.Exp(0.4*random.NormFloat64()), 40), 1500))
		v := packet.Values{
			packet.IPLength: length, packet.Protocol: a.protocol, packet.TTL: ttls[side], packet.DontFragment: 1,
			packet.SrcAddr3: addresses[side], packet.DstAddr3: addresses[1-side],
			packet.SrcPort: ports[side], packet.DstPort: ports[1-side], packet.UDPLength: length - 20,
			packet.TCPHeaderLength: 5, packet.TCPWindow: 256 << random.UintN(8), packet.TCPAck: 1,
		}
		if i == 0 && a.protocol == packet.ProtocolTCP {
			v[packet.IPLength], v[packet.TCPSyn], v[packet.TCPAck] = 60, 1, 0
		}
		all = append(all, labelled{traffic.Packet{Frame: packet.Append(nil, &v), Time: at}, a.class})
		at = at.Add(time.Duration(random.ExpFloat64() * float64(a.gap)))
	}
	return all
}
