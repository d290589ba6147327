package histogram

import (
	"fmt"

	"coppice/compiler"
	"coppice/compiler/prefix"
	"coppice/compiler/program"
)

// Fields of the thesis's detector. The digest holds ThesisWindow and ThesisDistance.
const (
	// ThesisClosed is 1 in the last packet of a window, which alone has the other fields.
	ThesisClosed = "window_closed"
	// ThesisWindow counts windows from 0.
	ThesisWindow = "window_index"
	// ThesisDistance is the sum, over features and bins, of how much the window's counts differ from the last one's.
	ThesisDistance = "window_distance"
)

// ThesisEcho lists what the detector adds to the end of a program's Echo fields.
var ThesisEcho = []string{ThesisClosed, ThesisWindow, ThesisDistance, program.SendDigest}

// Thesis is a compiler.Part: the detector of the thesis's Algorithm 1 (SPIDD), wholly
// in the data plane. The packet that ends a window reads every bin, and a Tofino lets
// a packet touch a register once, so only v1model can run it.
type Thesis struct {
	// Bins is the most bins of a feature, and all that the program's shape depends on.
	Bins int
	// Edges holds each feature's rising edges.
	Edges             [][]uint32
	Window, Threshold uint32
}

const (
	thesisSettings = "detector_settings"
	windowSize     = "window_size"
	threshold      = "window_threshold"
	// These hold one bin at a time while a window closes.
	recentCount, oldCount, rise, fall = "bin_recent", "bin_old", "bin_rise", "bin_fall"
)

func binsTable(feature int) string { return fmt.Sprint("bins_", feature) }

var (
	word = program.Operand{Word: program.Low}
	one  = program.Const(1)
)

func setWord(when program.Guard, kind program.OpKind, args ...program.Operand) program.Update {
	return program.Update{When: when, Word: program.Low, Kind: kind, Args: args}
}

func accessInto(dst, access string, cell program.Operand) program.Op {
	return program.Op{Kind: program.Access, Object: access, Dst: program.Whole(dst), Args: []program.Operand{cell}}
}

func actionOf(name string, ops ...program.Op) program.Action {
	return program.Action{Name: name, Ops: ops}
}

// Declare implements compiler.Part.
func (t Thesis) Declare(b *compiler.Builder) {
	for _, name := range []string{windowSize, threshold, recentCount, oldCount, rise, fall, ThesisWindow, ThesisDistance} {
		b.Field(name, 32)
	}
	b.Field(ThesisClosed, 1)
	b.Field(program.SendDigest, 1)
	b.Program.Digest = []string{ThesisWindow, ThesisDistance}
	b.Program.Echo = append(b.Program.Echo, ThesisEcho...)
	b.Apply(program.Table{Name: thesisSettings, Size: 1, Actions: []string{b.Action(program.Action{
		Name: "set_detector", Params: []program.Param{{Name: "samples", Bits: 32}, {Name: "limit", Bits: 32}},
		Ops: []program.Op{
			program.Do(program.Set, windowSize, program.ParamOf("samples")),
			program.Do(program.Set, threshold, program.ParamOf("limit")),
		},
	})}})
	for feature := range t.Edges {
		t.declareHistograms(b, feature)
	}
	declareWindows(b)
	b.When([]program.Condition{program.Is(ThesisClosed, 1)}, func() {
		for feature := range t.Edges {
			for bin := range t.Bins {
				closeBin(b, feature, bin)
			}
		}
		b.Run(actionOf("number_window", accessInto(ThesisWindow, "next_window", program.Const(0))))
		b.Run(actionOf("compare_distance", program.Do(program.SatSub, rise, program.FieldOf(ThesisDistance), program.FieldOf(threshold))))
		// The first window has nothing to be compared with.
		b.Run(actionOf("report_drift", program.Do(program.Set, program.SendDigest, one)), program.IsNot(rise, 0), program.IsNot(ThesisWindow, 0))
	})
}

func (t Thesis) declareHistograms(b *compiler.Builder, feature int) {
	named := func(name string) string { return fmt.Sprint(name, "_", feature) }
	b.Program.Registers = append(b.Program.Registers,
		program.Register{Name: named("recent"), Size: t.Bins, Bits: 32, Accesses: []program.RegisterAccess{
			{Name: named("add"), Updates: []program.Update{setWord(program.Always, program.Add, word, one)}},
			{Name: named("take"), Updates: []program.Update{setWord(program.Always, program.Set, program.Const(0))}, Result: word},
		}},
		program.Register{Name: named("old"), Size: t.Bins, Bits: 32, Accesses: []program.RegisterAccess{
			{Name: named("swap"), Updates: []program.Update{setWord(program.Always, program.Set, program.FieldOf(recentCount))}, Result: word},
		}})
	count := actionOf(named("count_bin"), accessInto("", named("add"), program.ParamOf("bin")))
	count.Params = []program.Param{{Name: "bin", Bits: 8}}
	b.Apply(program.Table{
		Name: binsTable(feature), Keys: []program.Key{b.FeatureKey(feature, program.Range)}, Actions: []string{b.Action(count)}, Size: t.Bins,
	})
}

func declareWindows(b *compiler.Builder) {
	b.Program.Registers = append(b.Program.Registers,
		program.Register{Name: "samples", Size: 1, Bits: 32, Accesses: []program.RegisterAccess{{
			Name: "next_sample", Tests: []program.Test{{Left: word, Compare: ">=", Right: program.FieldOf(rise)}},
			Updates: []program.Update{
				setWord(program.First, program.Set, program.Const(0)), setWord(program.Always&^program.First, program.Add, word, one),
			},
			Result: one, ResultWhen: program.First,
		}}},
		program.Register{Name: "windows", Size: 1, Bits: 32, Accesses: []program.RegisterAccess{
			{Name: "next_window", Updates: []program.Update{setWord(program.Always, program.Add, word, one)}, Result: word},
		}})
	b.Run(actionOf("find_last_sample", program.Do(program.Sub, rise, program.FieldOf(windowSize), one)))
	b.Run(actionOf("count_sample", accessInto(ThesisClosed, "next_sample", program.Const(0))))
}

// closeBin moves one recent count to the old histogram, and adds the difference to the distance.
func closeBin(b *compiler.Builder, feature, bin int) {
	cell, field := program.Const(uint32(bin)), program.FieldOf
	b.Run(actionOf(fmt.Sprint("take_", feature, "_", bin), accessInto(recentCount, fmt.Sprint("take_", feature), cell)))
	b.Run(actionOf(fmt.Sprint("swap_", feature, "_", bin), accessInto(oldCount, fmt.Sprint("swap_", feature), cell)))
	// One of the two stops at zero, so together they are the absolute difference.
	b.Run(actionOf("subtract_counts",
		program.Do(program.SatSub, rise, field(recentCount), field(oldCount)),
		program.Do(program.SatSub, fall, field(oldCount), field(recentCount))))
	b.Run(actionOf("add_rise", program.Do(program.Add, ThesisDistance, field(ThesisDistance), field(rise))))
	b.Run(actionOf("add_fall", program.Do(program.Add, ThesisDistance, field(ThesisDistance), field(fall))))
}

// Fill implements compiler.Part.
func (t Thesis) Fill(f *compiler.Filler) {
	f.Add(thesisSettings, program.Entry{Args: []uint32{t.Window, t.Threshold}})
	for feature, edges := range t.Edges {
		span := prefix.Span{}
		for bin := range len(edges) + 1 {
			if span.High = f.Model.Features[feature].Max(); bin < len(edges) {
				span.High = edges[bin]
			}
			f.Add(binsTable(feature), program.Entry{Match: []program.Match{span.Range()}, Priority: 1, Args: []uint32{uint32(bin)}})
			span.Low = span.High + 1
		}
	}
}
