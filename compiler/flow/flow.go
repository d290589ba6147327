// Package flow measures a flow's first packets in registers, for a model of any kind.
//
// The statistics stop changing at the last measured packet, and each later
// packet reads them and runs the model again. So a verdict is kept in one pass,
// with one access to each register, and a new model's verdict is in force at once.
package flow

import (
	"math/bits"
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// Name is the name of the Shape in a program.
const Name = "flow"

// MaxSlots is the most slots whose owners one Tofino register holds.
const MaxSlots = 1 << 16

// Fields that a Part's core may read.
const (
	// Slot is the index of the flow's cell in each register.
	Slot = "flow_slot"
	// Place (8 bits) is 0 for a packet without a slot. Otherwise it is the packet's
	// place in its flow, from 1, and one more than Flow.Packets for all after those.
	Place = "flow_place"
	// Ready (1 bit) is 1 from the first packet that the model may answer.
	Ready = "flow_ready"
)

// Shape is all that the state in the registers depends on, so that changing any of it takes a reload.
type Shape struct {
	// Slots is a power of two, from 2 to MaxSlots.
	Slots      int               `json:"slots"`
	Flow       model.Flow        `json:"flow"`
	Statistics []model.Statistic `json:"statistics"`
}

// Part measures a model's flow features. Parts declared after it see only the packet that completes them.
type Part struct {
	Slots int
	// Core runs on the packets of flows that are Ready, and Fallback on the others. Either may be nil.
	Core, Fallback compiler.Part
}

// Declare implements compiler.Part.
func (p Part) Declare(b *compiler.Builder) {
	first := len(b.Program.Steps)
	d := declarer{Builder: b, slots: p.Slots, flow: b.Model.Flow}
	d.Field(Slot, bits.Len(uint(p.Slots-1)))
	d.findSlot()
	d.inspectSlot()
	d.claimSlot()
	d.countPlace()
	shape, results := Shape{Slots: p.Slots, Flow: *d.flow}, []string{d.Field(Ready, 1), Place}
	for i, feature := range b.Model.Features {
		if feature.Flow != nil {
			field := d.statistic(*feature.Flow)
			b.BindFeature(i, field)
			shape.Statistics = append(shape.Statistics, *feature.Flow)
			if !slices.Contains(results, field) {
				results = append(results, field)
			}
		}
	}
	b.Describe(Name, shape)
	d.declareReady()
	last := len(b.Program.Steps)

	if p.Core != nil {
		b.When([]program.Condition{program.Is(Ready, 1)}, func() { p.Core.Declare(b) })
	}
	if p.Fallback != nil {
		b.When([]program.Condition{program.Is(Ready, 0)}, func() { p.Fallback.Declare(b) })
	} else {
		b.Run(b.CountUnclassified("undecided"), program.Is(Ready, 0))
	}
	if rounds := b.Program.Loop.Rounds; rounds > 1 {
		// A looping packet is measured once, and takes its features along.
		b.Loop(rounds, results...)
		for i := first; i < last; i++ {
			step := &b.Program.Steps[i]
			step.When = slices.Concat([]program.Condition{b.FirstRound()}, step.When)
		}
	}
	b.Narrow(program.Is(Place, uint32(d.flow.Packets)))
}

// Fill implements compiler.Part.
func (p Part) Fill(f *compiler.Filler) {
	fillReady(f)
	for _, s := range measured(f.Model) {
		if s.Take == model.Mean {
			fillMean(f, s)
		} else {
			f.Add(FieldOf(s), accessRows(s, f.Model.Flow)...)
		}
	}
	for _, part := range []compiler.Part{p.Core, p.Fallback} {
		if part != nil {
			part.Fill(f)
		}
	}
}

// declarer adds the steps that measure.
type declarer struct {
	*compiler.Builder
	slots int
	flow  *model.Flow
}

func (d declarer) declared(field string) bool { return d.Program.FieldIndex(field) >= 0 }

func (d declarer) declareReady() {
	ready := program.Action{Name: "flow_set_ready", Ops: []program.Op{program.Do(program.Set, Ready, program.Const(1))}}
	d.Apply(program.Table{
		Name: Ready + "_at", Keys: []program.Key{{Field: program.Whole(Place), Kind: program.Ternary}},
		Actions: []string{d.Action(ready)}, Size: d.flow.Packets + 2 - d.flow.Earliest(),
	})
}

func fillReady(f *compiler.Filler) {
	for place := f.Model.Flow.Earliest(); place <= f.Model.Flow.Packets+1; place++ {
		f.Add(Ready+"_at", program.Entry{Match: []program.Match{equal8(place)}, Priority: 1})
	}
}

func equal8(value int) program.Match { return program.Match{Value: uint32(value), Aux: 0xff} }
