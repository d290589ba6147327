// Package flowtest holds a switch's flow features and verdicts to the offline ones, for tests.
package flowtest

import (
	"slices"
	"time"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/program"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/traffic"
	"coppice/traffic/packet"
)

// Expose makes a plan's program echo flow.Place and then each flow feature, after its verdicts.
func Expose(plan *compiler.Plan) {
	p := plan.Program
	p.Echo = append(p.Echo, flow.Place)
	for _, feature := range plan.Model.Features {
		if feature.Flow != nil && !slices.Contains(p.Echo, flow.FieldOf(*feature.Flow)) {
			p.Echo = append(p.Echo, flow.FieldOf(*feature.Flow))
		}
	}
}

// Inputs copies the packets of a capture.
func Inputs(tb simtest.TB, path string) (inputs []simulator.Input) {
	tb.Helper()
	for p, err := range traffic.Packets(path) {
		must(tb, err)
		inputs = append(inputs, simulator.Input{Frame: slices.Clone(p.Frame), Port: simtest.InPort, Time: p.Ticks()})
	}
	return inputs
}

// Checker follows the packets that a switch has processed, in their order.
type Checker struct {
	// Plan is the one that is live. It may be replaced by another of its shape.
	Plan *compiler.Plan
	// Decided counts the packets whose features and verdicts were compared, Waiting those
	// before a verdict, and NoSlot those that found their slot taken.
	Decided, Waiting, NoSlot int

	meter *traffic.Meter
	// late marks the flows that lacked a slot for some packet, of which a switch knows too little.
	late map[int]bool
}

// NewChecker returns a Checker for a switch whose registers are empty.
func NewChecker(plan *compiler.Plan) *Checker {
	return &Checker{Plan: plan, meter: traffic.NewMeter(plan.Model.Flow, plan.Model.Features), late: map[int]bool{}}
}

// Check compares what the switch made of the next packet with the offline features and the plain evaluators.
func (c *Checker) Check(tb simtest.TB, in simulator.Input, field func(name string) uint32) {
	tb.Helper()
	m := c.Plan.Model
	var parsed packet.Packet
	if parsed.Parse(in.Frame); !parsed.SelectedBy(m.Packets) {
		return
	}
	parsed.Values[packet.Time], parsed.Values[packet.IngressPort] = in.Time, in.Port
	f := c.meter.Add(&parsed.Values, time.Time{})
	place, row := int(field(flow.Place)), c.meter.Row(f, nil)
	for i, feature := range m.Features {
		if feature.Header != "" {
			row[i] = parsed.Values[feature.Header.Index()]
		}
	}
	want := slices.Repeat([]int{simulator.NoClass}, len(m.Tasks))
	switch {
	case place == 0:
		c.late[f.Number] = true
		c.NoSlot++
	case c.late[f.Number]:
		return
	case int64(place) != min(f.Packets, int64(m.Flow.Packets)+1):
		tb.Fatalf("packet %d of flow %d has the place %d", f.Packets, f.Number, place)
	case place < m.Flow.Earliest():
		c.Waiting++
	case place < m.Flow.Packets && !m.AnswersEarly(row):
		c.Waiting++
	default:
		c.Decided++
		c.compareFeatures(tb, f, row, field)
		m.Evaluate(row, want)
	}
	if want[0] == simulator.NoClass && m.Fallback != nil {
		want[0] = m.Fallback.Classify(row)
	}
	for task, class := range want {
		if got := int(field(program.Class(task))) - 1; got != class {
			tb.Fatalf("packet %d of flow %d: task %d has the class %d, want %d for %v", f.Packets, f.Number, task, got, class, row)
		}
	}
}

func (c *Checker) compareFeatures(tb simtest.TB, f *traffic.Flow, row []uint32, field func(name string) uint32) {
	tb.Helper()
	for i, feature := range c.Plan.Model.Features {
		if s := feature.Flow; s != nil && field(flow.FieldOf(*s)) != row[i] {
			tb.Fatalf("packet %d of flow %d: %v is %d, want %d", f.Packets, f.Number, s, field(flow.FieldOf(*s)), row[i])
		}
	}
}

// Run sends packets through a simulated switch and checks each.
func (c *Checker) Run(tb simtest.TB, sw *simulator.Switch, inputs []simulator.Input) {
	tb.Helper()
	var out simulator.Output
	for _, in := range inputs {
		must(tb, sw.Process(in, &out))
		c.Check(tb, in, out.Field)
	}
}
