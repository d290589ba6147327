//go:build conformance

package conformance

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice/compiler"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/simulator"
	"coppice/simulator/replay"
	"coppice/traffic"
	"coppice/traffic/packet"
)

// Rows makes a packet of each row of a plan's features, or the nearest that a real packet can be.
func Rows(plan *compiler.Plan, rows [][]uint32) []simulator.Input {
	maker := replay.NewRowPackets(plan.Model, plan.Program, InPort)
	packets := make([]simulator.Input, len(rows))
	for i, row := range rows {
		packets[i] = maker.Packet(sendable(plan.Model, row))
		packets[i].Frame, packets[i].Sources = bytes.Clone(packets[i].Frame), nil
	}
	return packets
}

// sendable gives a row a protocol that the model is for.
func sendable(m *model.Model, row []uint32) []uint32 {
	protocol := slices.IndexFunc(m.Features, func(f model.Feature) bool { return f.Header == model.Protocol })
	if protocol >= 0 && !m.Packets.Other && row[protocol] != packet.ProtocolUDP {
		row = slices.Clone(row)
		row[protocol] = packet.Plain(m.Packets)[packet.Protocol]
	}
	return row
}

// unreadable lists the captures of link types that Coppice refuses.
var unreadable = []string{"many_interfaces-1.pcapng", "microsecs_big_endian.pcap", "nanosecs_big_endian.pcap"}

// Captures returns the packets of the shared captures at or under each path, such as "captures/formats".
func Captures(t testing.TB, paths ...string) (packets []simulator.Input) {
	for _, root := range paths {
		Must(t, filepath.WalkDir(shareddata.Path(t, root), func(path string, _ fs.DirEntry, err error) error {
			if name := filepath.Base(path); err != nil || !strings.Contains(name, ".pcap") || slices.Contains(unreadable, name) {
				return err
			}
			for captured, err := range traffic.Packets(path) {
				if err != nil {
					return err
				}
				packets = append(packets, simulator.Input{Frame: bytes.Clone(captured.Frame), Port: InPort, Time: captured.Ticks()})
			}
			return nil
		}))
	}
	return packets
}

// Sample returns at most count elements, evenly spread.
func Sample[T any](all []T, count int) []T {
	sample := make([]T, min(count, len(all)))
	for i := range sample {
		sample[i] = all[i*len(all)/len(sample)]
	}
	return sample
}

// Oddities returns packets that try a parser: IPv4 and IPv6, with up to three VLAN tags,
// IP options of every length, fragments and bad header lengths, whole and cut at every byte.
func Oddities() (packets []simulator.Input) {
	for _, frame := range oddFrames() {
		for tags := range 4 {
			tagged := slices.Concat(frame[:12], []byte{0x88, 0xa8, 0x20, 7, 0x81, 0, 0, 0, 0x81, 0, 0xf, 0xff}[12-4*tags:], frame[12:])
			packets = append(packets, simulator.Input{Frame: tagged, Port: InPort})
			for size := 20; tags%2 == 0 && frame[14]&3 == 1 && size < len(tagged); size++ {
				packets = append(packets, simulator.Input{Frame: tagged[:size], Port: InPort})
			}
		}
	}
	return packets
}

func oddFrames() (frames [][]byte) {
	for _, protocol := range []uint32{packet.ProtocolTCP, packet.ProtocolUDP, 1} {
		values := packet.Plain(model.DryadPackets)
		values[packet.Protocol], values[packet.SrcPort], values[packet.DstPort], values[packet.DSCP] = protocol, 40000, 443, 10
		plain := packet.Append(nil, &values)
		for words := range 16 {
			frame := slices.Concat(plain[:34], bytes.Repeat([]byte{1}, 4*max(words-5, 0)), plain[34:])
			frame[14] = 0x40 | byte(words)
			frames = append(frames, frame)
		}
		for _, fragment := range []uint16{0x2000, 0x2001, 0x1000} {
			frame := bytes.Clone(plain)
			binary.BigEndian.PutUint16(frame[20:], fragment)
			frames = append(frames, frame)
		}
		values[packet.IsIPv6] = 1
		six := packet.Append(nil, &values)
		six[14] |= 1
		frames = append(frames, six)
	}
	return frames
}
