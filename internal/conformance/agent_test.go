//go:build conformance

package conformance

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"testing"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/simulator/replay"
	"coppice/transport/fleet"
)

// probe is a packet with the plain evaluator's class for it.
type probe struct {
	frame []byte
	class int
}

// boundaryProbes returns count packets that lie at or beside a threshold of a tree.
func boundaryProbes(t testing.TB, m *model.Model, count int) (probes []probe) {
	maker, classes := replay.NewRowPackets(m, new(program.Program), InPort), make([]int, 1)
	for _, row := range treetest.BoundaryRows(m, 1) {
		if row = sendable(m, row); maker.Packet(row).Sources == nil {
			m.Evaluate(row, classes)
			probes = append(probes, probe{bytes.Clone(maker.Packet(row).Frame), classes[0]})
		}
	}
	if len(probes) < count {
		t.Fatalf("only %d boundary rows can be packets", len(probes))
	}
	return Sample(probes, count)
}

// ask sends probes to a switch that echoes them in order, and returns their classes.
func (s *Switch) ask(t testing.TB, probes []probe) (classes []int) {
	t.Helper()
	for batch := range slices.Chunk(probes, s.window) {
		for _, probe := range batch {
			s.Send(t, InPort, probe.frame)
		}
		for _, probe := range batch {
			got, came := s.Receive()
			if !came || !bytes.Equal(got.Bytes[2:], probe.frame) {
				t.Fatalf("sent %x, and got back %x", probe.frame, got.Bytes)
			}
			classes = append(classes, int(binary.BigEndian.Uint16(got.Bytes))-1)
		}
	}
	return classes
}

// opposite is a tree of two classes that answers the other way, but for ties.
func opposite(m *model.Model) *model.Model {
	flipped, tree := *m, *m.Tree
	flipped.Tree, tree.Counts = &tree, slices.Clone(tree.Counts)
	for node := range tree.Nodes {
		slices.Reverse(tree.CountsAt(int32(node)))
	}
	return &flipped
}

func TestConformanceAgent(t *testing.T) {
	t.Run("bmv2", func(t *testing.T) { checkAgent(t, BMv2(t)) })
	t.Run("tofino-bfrt", func(t *testing.T) { checkAgent(t, Tofino(t, BFRuntime)) })
	t.Run("tofino-p4rt", func(t *testing.T) { checkAgent(t, Tofino(t, P4Runtime)) })
}

// checkAgent has the agent install the whole shared tree, and then replace every entry's answer under traffic.
func checkAgent(t *testing.T, sw *Switch) {
	m := sharedTree(t)
	probes := boundaryProbes(t, m, 1000)
	agent := sw.StartAgent(t, m, "stages = 5", os.Getenv("COPPICE_P4C_CACHE"))
	running := agent.AwaitAdaptation(1).Running
	t.Logf("%s of %d leaves, F1 %.6f: %d writes in %.0f ms", running.Method, running.Plan.Leaves, running.Plan.F1, running.Writes, running.AdaptMillis)
	if whole := m.Tree.SoftPrune().Leaves(); running.Plan.Leaves < whole {
		t.Errorf("the whole tree takes %d leaves", whole)
	}

	counts := map[string]uint64{}
	for i, class := range sw.ask(t, probes) {
		if class != probes[i].class {
			t.Fatalf("packet %x got class %d, and the evaluator says %d", probes[i].frame, class, probes[i].class)
		}
		counts[m.Tasks[0].Classes[class]]++
	}
	agent.Await(func(status fleet.Status) bool { return maps.Equal(status.Packets, counts) && status.Unclassified == 0 })

	after := boundaryProbes(t, opposite(m), len(probes))
	agent.SetModel(opposite(m))
	// The switch keeps packets in order, so the answers must turn once, and all together.
	sent, turned := 0, false
	for updated := false; !updated; {
		updated = agent.Status().Adaptations > 1
		for _, class := range sw.ask(t, probes[sent%len(probes):][:4]) {
			was, is := probes[sent%len(probes)].class, after[sent%len(probes)].class
			if turned = turned || updated || class != was; turned && class != is {
				t.Fatalf("packet %d of the update got class %d, and the new model says %d", sent, class, is)
			}
			sent++
		}
	}
	if running = agent.AwaitAdaptation(2).Running; running.Method != "entries" {
		t.Errorf("the update went by %s", running.Method)
	}
	t.Logf("update: %d writes in %.0f ms, with %d packets", running.Writes, running.AdaptMillis, sent)
}
