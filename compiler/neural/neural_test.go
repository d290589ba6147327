package neural_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/compiler/neural"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/traffic/packet"
	"coppice/transport/device"
)

const inPort, outPort = simtest.InPort, simtest.OutPort

var wired = simtest.Settings()

// bench is a simulated switch with its installer.
type bench struct {
	testing.TB
	*simulator.Switch
	installer *install.Installer
}

func load(tb testing.TB, plan *compiler.Plan) bench {
	tb.Helper()
	sw := simulator.New(simulator.Options{CheckTies: true})
	if err := sw.Load(tb.Context(), device.Pipeline{Program: plan.Program}); err != nil {
		tb.Fatal(err)
	}
	return bench{tb, sw, &install.Installer{Device: sw, Drain: time.Nanosecond}}
}

func (b bench) apply(plan *compiler.Plan, settings compiler.Settings) {
	b.Helper()
	if err := plan.Model.Validate(); err != nil {
		b.Fatal(err)
	}
	if _, err := b.installer.Apply(b.Context(), plan, settings); err != nil {
		b.Fatal(err)
	}
}

func (b bench) send(in simulator.Input) *simulator.Output {
	b.Helper()
	var out simulator.Output
	if err := b.Process(in, &out); err != nil {
		b.Fatal(err)
	}
	return &out
}

func frameOf(plan *compiler.Plan, row []uint32) []byte {
	header := packet.Header{Shim: packet.ShimsOf(plan.Program)[0], Values: compiler.FeatureHeader(plan.Model, compiler.FeatureLayout(plan.Model), row)}
	return packet.Append(nil, &packet.Values{packet.Protocol: packet.ProtocolUDP, packet.IPLength: 100}, header)
}

func answer(m *model.Model, row []uint32) []int {
	classes := make([]int, len(m.Tasks))
	m.Evaluate(row, classes)
	return classes
}

// check compares the switch with a model's evaluator, and returns how many answers differ from the first.
func (b bench) check(plan *compiler.Plan, m *model.Model, rows [][]uint32) (varied int) {
	b.Helper()
	for _, row := range rows {
		got, want := b.send(simulator.Input{Frame: frameOf(plan, row), Port: inPort}).Classes, answer(m, row)
		if !slices.Equal(got, want) {
			b.Fatalf("row %v: the switch says %v and the evaluator %v", row, got, want)
		}
		if !slices.Equal(want, answer(m, rows[0])) {
			varied++
		}
	}
	return varied
}

func assemble(m *model.Model, mapping neural.Mapping) *compiler.Plan {
	mapping.InputRows = 1024
	return compiler.Assemble(m, compiler.Frame{}, neural.New(mapping))
}

func randomSpec(random *rand.Rand) networktest.Spec {
	widths := make([]int, 1+random.IntN(9))
	for i := range widths {
		widths[i] = 1 + random.IntN(32)
	}
	spec := networktest.Spec{Bits: 3 + random.IntN(6), Heads: []int{1 + random.IntN(9)}}
	if spec.Bits < 6 {
		spec.SumBits = []int{8, 10, 13, 16}[random.IntN(4)]
	}
	for range 1 + random.IntN(2) {
		spec.Hidden = append(spec.Hidden, 1+random.IntN(7))
	}
	switch random.IntN(5) {
	case 0:
		spec.Novelty = true
	case 1:
		spec.Early, spec.Hidden = 3, spec.Hidden[:1]
		fallthrough
	case 2:
		spec.Channels = min(len(widths), 2)
		widths = slices.Repeat(widths[:spec.Channels], 4)
	default:
		spec.Hidden = spec.Hidden[random.IntN(2):]
		for range random.IntN(4) {
			spec.Heads = append(spec.Heads, 2+random.IntN(5))
		}
	}
	spec.Features = treetest.Carried(widths...)
	return spec
}

func randomMapping(random *rand.Rand, depth int) neural.Mapping {
	if random.IntN(4) == 0 {
		return neural.Mapping{Arithmetic: true}
	}
	mapping := neural.Mapping{Lanes: 1 + random.IntN(8), Pairs: random.IntN(2) == 0, HeadStart: random.IntN(2) == 0}
	for layer := 1; layer < depth; layer++ {
		if random.IntN(4) == 0 {
			mapping.Cuts = append(mapping.Cuts, layer)
		}
	}
	return mapping
}

func TestEveryMappingEqualsTheEvaluatorInBothBanks(t *testing.T) {
	const cases, rowsEach = 40, 150
	varied := 0
	for seed := range uint64(cases) {
		random := rand.New(rand.NewPCG(seed, 0))
		spec := randomSpec(random)
		first, second := networktest.Draw(2*seed, spec), networktest.Draw(2*seed+1, spec)
		mapping := randomMapping(random, first.Network.Depth())
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Logf("%+v under %+v", spec, mapping)
			b := load(t, assemble(first, mapping))
			for _, m := range []*model.Model{first, second} {
				plan := assemble(m, mapping)
				b.apply(plan, wired)
				varied += b.check(plan, m, networktest.Rows(m, seed, rowsEach))
			}
		})
	}
	if varied < cases*rowsEach/2 {
		t.Errorf("only %d answers differ from their model's first, so the networks prove little", varied)
	}
}

func TestConfidenceChangesByEntries(t *testing.T) {
	m := networktest.Draw(3, networktest.Spec{Features: treetest.Carried(16, 16, 16, 16, 16), Hidden: []int{4}, Heads: []int{3}, Channels: 1, Early: 3})
	lax := *m
	lax.Network = m.Network.WithThreshold(0.55)
	rows := networktest.Rows(m, 1, 500)
	if !slices.ContainsFunc(rows, func(row []uint32) bool { return !slices.Equal(answer(m, row), answer(&lax, row)) }) {
		t.Fatal("the threshold changes no answer")
	}
	plan, settings := assemble(m, neural.Mapping{Lanes: 2}), wired
	b := load(t, plan)
	b.apply(plan, settings)
	b.check(plan, m, rows)
	settings.Confidence = 0.55
	b.apply(plan, settings)
	b.check(plan, &lax, rows)

	settings.Confidence = 0.2
	if _, err := plan.Entries(0, settings); err == nil {
		t.Error("a confidence under one half was taken")
	}
}

// thesisSpec is the thesis's multi-task network: 7 features, two hidden layers of 8, four binary heads.
func thesisSpec(bits int) networktest.Spec {
	return networktest.Spec{Features: treetest.Carried(16, 16, 16, 16, 16, 16, 16), Hidden: []int{8, 8}, Heads: []int{2, 2, 2, 2}, Bits: bits}
}

func TestThesisNetworkFitsOnePassOfTofino1(t *testing.T) {
	m := networktest.Draw(1, thesisSpec(5))
	mapping := neural.Mapping{Lanes: 4, Pairs: true, HeadStart: true, InputRows: neural.InputRows(m)}
	if _, err := resources.Lay(compiler.Assemble(m, compiler.Frame{}, neural.New(mapping)).Program, resources.Budget{}); err != nil {
		t.Error(err)
	}
}
