package simulator_test

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"coppice/compiler"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
	"coppice/simulator/replay"
	"coppice/simulator/simtest"
	"coppice/traffic"
	"coppice/traffic/packet"
)

// forms are the paper's three strategies for its tree, and the default plan.
var forms = []struct {
	name           string
	stages, rounds int
	alpha          float64
	paper          bool
}{{"recirculate", 5, 4, 0.9, true}, {"resubmit", 8, 2, 0.7, true}, {"depth11", 12, 1, 0.5, true}, {"default", 5, 1, 0.5, false}}

func eachForm(tb testing.TB, visit func(name string, plan *compiler.Plan)) {
	m, err := model.Load(shareddata.Path(tb, shareddata.DryadTree))
	if err != nil {
		tb.Fatal(err)
	}
	for _, form := range forms {
		result, err := search.Run(tb.Context(), search.Request{Model: m, Paper: form.paper, Budget: resources.Budget{Stages: form.stages, Rounds: 4, Alpha: &form.alpha}})
		if err != nil || result.Best.Rounds != form.rounds {
			tb.Fatalf("%s: got %+v, %v", form.name, result, err)
		}
		visit(form.name, result.Best)
	}
}

// framesUnder reads a shared capture, or all in a folder but the one of netlink messages.
func framesUnder(tb testing.TB, name string) (frames [][]byte) {
	err := filepath.WalkDir(shareddata.Path(tb, name), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "microsecs_big_endian.pcap" {
			return err
		}
		for captured, err := range traffic.Packets(path) {
			if err != nil {
				return err
			}
			frames = append(frames, slices.Clone(captured.Frame))
		}
		return nil
	})
	if err != nil {
		tb.Fatal(err)
	}
	return frames
}

// boundaryFrames makes a TCP and a UDP packet of each row at or beside a threshold.
func boundaryFrames(plan *compiler.Plan) (frames [][]byte) {
	for _, row := range treetest.BoundaryRows(plan.Model, 1) {
		values := packet.Plain(plan.Model.Packets)
		for i, feature := range plan.Model.Features {
			values[feature.Header.Index()] = row[i]
		}
		for _, values[packet.Protocol] = range []uint32{packet.ProtocolTCP, packet.ProtocolUDP} {
			frames = append(frames, packet.Append(nil, &values))
		}
	}
	return frames
}

// evaluate is the plain evaluator's answer for a frame.
func evaluate(m *model.Model, frame []byte) int {
	var parsed packet.Packet
	if parsed.Parse(frame); !parsed.SelectedBy(m.Packets) {
		return simulator.NoClass
	}
	row := make([]uint32, len(m.Features))
	for i, feature := range m.Features {
		row[i] = parsed.Values[feature.Header.Index()]
	}
	return m.Tree.Classify(row)
}

func TestSharedTreeOnSharedCapturesAndAtEveryThreshold(t *testing.T) {
	frames := framesUnder(t, "captures")
	eachForm(t, func(name string, plan *compiler.Plan) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			simulated, err := replay.Simulate(t.Context(), plan, simulator.Options{Chip: resources.Tofino1})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = simulated.Close() }()
			var out simulator.Output
			boundaries := boundaryFrames(plan)
			for i, frame := range slices.Concat(frames, boundaries) {
				err := simulated.Engine.Process(simulator.Input{Frame: frame}, &out)
				if want := evaluate(plan.Model, frame); err != nil || out.Classes[0] != want || !bytes.Equal(out.Frame, frame) {
					t.Fatalf("packet %d: got class %d, %v, want %d", i, out.Classes[0], err, want)
				}
			}
			rows := treetest.BoundaryRows(plan.Model, 1)
			simtest.CheckSwitch(t, simtest.Start(t, plan, simtest.Settings()), plan, rows)
			t.Logf("%d captured packets, %d boundary packets and %d boundary rows", len(frames), len(boundaries), len(rows))
		})
	})
}

// BenchmarkProcess runs on one core, over packets from the network that the tree was
// trained on, and over packets at its thresholds.
func BenchmarkProcess(b *testing.B) {
	captured := framesUnder(b, "captures/unsw-nb15-1000.pcap")
	eachForm(b, func(name string, plan *compiler.Plan) {
		sw := simulator.New(simulator.Options{})
		entries, err := plan.Entries(0, simtest.Settings())
		if err = errors.Join(err, sw.Install(plan.Program, entries)); err != nil {
			b.Fatal(err)
		}
		for i, frames := range [][][]byte{captured, boundaryFrames(plan)} {
			b.Run(name+[]string{"/capture", "/boundaries"}[i], func(b *testing.B) {
				var out simulator.Output
				for i := 0; b.Loop(); i++ {
					_ = sw.Process(simulator.Input{Frame: frames[i%len(frames)], Port: simtest.InPort}, &out)
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds()/1e6, "Mpps")
			})
		}
	})
}
