//go:build conformance

package conformance

import (
	"bytes"
	"slices"
	"testing"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/compiler/p4c"
	"coppice/compiler/p4c/p4ctest"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
	"coppice/templates"
	"coppice/traffic/packet"
)

// router starts the example router around a classifier, with no route for the top quarter of the addresses but one.
func router(t *testing.T, guest *program.Program) *Switch {
	sw := BMv2(t)
	job := p4c.Job{Program: guest, Chip: resources.BMv2, Host: "../../templates/examples/router_v1model.p4"}
	Must(t, sw.Device.Load(t.Context(), p4ctest.Build(t, job).Pipeline))
	sw.console(t, []byte(`table_add routes route 0.0.0.0/1 => 2 02:00:00:00:00:22
table_add routes route 128.0.0.0/2 => 3 02:00:00:00:00:33
table_add routes route 198.51.100.0/24 => 2 02:00:00:00:00:44
`))
	return sw
}

// routed returns what leaves each port. Packets that every port routes end each batch, since some before them are dropped.
func (s *Switch) routed(t *testing.T, packets []simulator.Input) map[uint32][][]byte {
	left, values := map[uint32][][]byte{}, packet.Plain(model.DryadPackets)
	values[packet.SrcAddr3], values[packet.Protocol] = 0xfffefdfc, 1
	for batch := range slices.Chunk(packets, s.window) {
		for _, in := range batch {
			s.Send(t, InPort, s.fit(in.Frame))
		}
		for _, values[packet.DstAddr3] = range []uint32{1 << 24, 1 << 31} {
			s.Send(t, InPort, packet.Append(nil, &values))
		}
		for ends := 0; ends < 2; {
			got, came := s.Receive()
			if !came {
				t.Fatal("the router has stopped")
			} else if bytes.HasPrefix(got.Bytes[26:], []byte{0xff, 0xfe, 0xfd, 0xfc}) {
				ends++
			} else {
				left[got.Port] = append(left[got.Port], got.Bytes)
			}
		}
	}
	return left
}

func TestConformanceGuestLeavesRoutingAlone(t *testing.T) {
	m := sharedTree(t)
	plan := best(t, search.Request{Model: m, Guest: true, Budget: resources.Budget{Stages: 5}})
	with, without := router(t, plan.Program), router(t, templates.Placeholder())
	report, err := (&install.Installer{Device: with.Device}).Apply(t.Context(), plan, compiler.Settings{})
	Must(t, err)

	var packets []simulator.Input
	want := make([]uint64, 2)
	for _, probe := range boundaryProbes(t, m, 1000) {
		packets = append(packets, simulator.Input{Frame: probe.frame})
		want[probe.class]++
	}
	with.routed(t, packets)
	cells, err := with.Device.Counters(t.Context())
	Must(t, err)
	if got := compiler.ClassCounts(plan.Program, cells, 0, report.Bank)[:2]; !slices.Equal(got, want) {
		t.Errorf("the guest counted %v, and the evaluator %v", got, want)
	}

	packets = slices.Concat(packets, Oddities(), Sample(Captures(t, "captures"), 5000))
	got, plain := with.routed(t, packets), without.routed(t, packets)
	for _, port := range []uint32{2, 3} {
		if !slices.EqualFunc(got[port], plain[port], bytes.Equal) || len(plain[port]) == 0 {
			t.Errorf("port %d: %d packets with the classifier, and %d others without", port, len(got[port]), len(plain[port]))
		}
	}
	t.Logf("of %d packets, %d and %d were routed alike", len(packets), len(got[2]), len(got[3]))
}
