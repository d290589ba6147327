package histogram_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
	"coppice/simulator/replay"
	"coppice/simulator/simtest"
)

func TestValuesAtEveryEdgeFallInTheirBins(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for bits := 1; bits <= 32; bits++ {
		m := treetest.Grow(1, treetest.Spec{Features: treetest.Carried(bits), Leaves: 1})
		feature, plan := m.Features[0], compiler.Assemble(m, compiler.Frame{}, histogram.New(m, 1))
		drawn := make([]uint32, model.MaxBins-1)
		for i := range drawn {
			drawn[i] = random.Uint32N(feature.Max())
		}
		slices.Sort(drawn)
		for _, set := range []map[string][]uint32{nil, {feature.Name: {}}, {feature.Name: slices.Compact(drawn)}} {
			settings := simtest.Settings()
			settings.BinEdges = set
			sw, edges := simtest.Start(t, plan, settings), histogram.Edges(m, 0, settings)
			packets, want := replay.NewRowPackets(m, plan.Program, simtest.InPort), make([]uint64, model.MaxBins)
			for _, edge := range append(slices.Clone(edges), 0, feature.Max()) {
				for _, value := range []uint32{edge, (edge + 1) & feature.Max(), (edge - 1) & feature.Max()} {
					if err := sw.Process(packets.Packet([]uint32{value}), &simulator.Output{}); err != nil {
						t.Fatal(err)
					}
					want[model.BinOf(edges, value)]++
				}
			}
			cells, err := sw.Counters(t.Context())
			if got := histogram.Counts(plan.Program, cells, 0, 1); err != nil || !slices.Equal(got, want) {
				t.Errorf("%d bits, edges %v: got %v, want %v", bits, edges, got, want)
			}
		}
	}
}

func TestBadEdgesAreRefused(t *testing.T) {
	m := treetest.Grow(1, treetest.Spec{Features: treetest.Carried(8), Leaves: 1})
	plan := compiler.Assemble(m, compiler.Frame{}, histogram.New(m, 1))
	if _, err := plan.Entries(0, compiler.Settings{BinEdges: map[string][]uint32{m.Features[0].Name: {9, 3}}}); err == nil {
		t.Error("falling edges were accepted")
	}
}

func TestSharedTreeWithAllItsHistogramsTakesFiveStages(t *testing.T) {
	m, err := model.Load(shareddata.Path(t, shareddata.DryadTree))
	if err != nil {
		t.Fatal(err)
	}
	result, err := search.Run(t.Context(), search.Request{Model: m, Budget: resources.Budget{Chip: resources.Tofino1, Stages: 5}})
	if err != nil {
		t.Fatal(err)
	}
	plan := result.Best
	_, samples := histogram.SamplerOf(plan.Program)
	if watched := histogram.Of(plan.Program, m).Features; len(watched) != len(m.Features) || !samples || plan.F1 < 0.92235 || plan.Stages > 5 {
		t.Errorf("watches %v, samples %v, with %+v", watched, samples, plan.Summary)
	}
}
