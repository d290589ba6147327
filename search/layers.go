package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"coppice/compiler"
	"coppice/compiler/layers"
	"coppice/internal/parallel"
	"coppice/model"
	"coppice/search/packing"
)

// treePrefix starts the names of a tree's tables, and names its shape in a program.
const treePrefix = "tree"

// family is the shapes of one make, with any number of layers.
type family struct {
	// first is the first layer, but for its size. The later ones cycle through rest.
	first layers.Layer
	rest  []layers.Layer
	guide func() *packing.Guide
	// mostLayers, if not zero, is the length past which other families do better.
	mostLayers int
	loops      bool
}

func (f family) compares() bool { return f.rest[0].Kind == layers.Compare }

// layerSearch looks for the best chain of layers for one tree.
type layerSearch struct {
	Request
	ctx    context.Context
	source *packing.Source
	mixes  [][]int
	// tried maps a trialKey to the function that returns its one outcome.
	tried sync.Map
}

// trialKey is equal for shapes that pack alike, which several families and steps of the search have.
type trialKey struct {
	shape string
	guide *packing.Guide
}

// trial is a packing in a shape that fits the budget.
type trial struct {
	draft
	layers int
	// whole is set if the shape has room for every split worth having, and trimmed if the rule budget had not.
	whole, trimmed bool
}

func searchLayers(ctx context.Context, r Request) (*Result, error) {
	s := &layerSearch{Request: r, ctx: ctx, source: packing.Prepare(r.Model.Tree, r.Model.Features, r.Metric)}
	if r.Shape != nil {
		return s.held()
	}
	families, err := s.families()
	if err != nil {
		return nil, err
	}
	trials := s.smallestWhole(families[0])
	if len(trials) == 0 || trials[0].trimmed {
		trials = append(trials, s.explore(families)...)
	}
	return r.choose(ctx, shortlist(trials))
}

// families lists what to try, starting with the one most likely to hold the whole tree.
// The slowest follow, so that the cores finish together.
func (s *layerSearch) families() ([]family, error) {
	narrow, err := s.directLayers(narrowKeyBytes)
	if err != nil {
		return nil, err
	}
	direct := narrow[0]
	s.mixes = s.fittingMixes(direct)
	guide := func(mixes [][]int, waste packing.Waste) func() *packing.Guide {
		return sync.OnceValue(func() *packing.Guide { return s.source.Guide(mixes, waste) })
	}
	wide, err := s.directLayers(wideKeyBytes)
	if err != nil {
		return nil, err
	}
	onlyDirect := family{first: wide[0], rest: slices.Concat(wide[1:], wide[:1]), guide: guide(nil, packing.Deep), loops: true}
	ranged := s.ranged(direct)
	onlyRanges := family{first: ranged, rest: []layers.Layer{ranged}, guide: onlyDirect.guide}
	if s.mixes == nil {
		return []family{onlyDirect, onlyRanges}, nil
	}
	compare, deep, lean := []layers.Layer{{Kind: layers.Compare}}, guide(s.mixes, packing.Deep), guide(s.mixes, packing.Lean)
	if len(s.Model.Features) <= layers.MaxSlots {
		onlyDirect.mostLayers, onlyDirect.loops = 2, false
	}
	return []family{
		{first: direct, rest: compare, guide: deep, loops: true},
		onlyDirect,
		{first: direct, rest: compare, guide: lean, loops: true},
		{first: ranged, rest: compare, guide: deep, mostLayers: 4},
		onlyRanges,
		{first: s.marksLayer(direct), rest: compare, guide: deep, mostLayers: 3},
	}, nil
}

// smallestWhole returns the family's one-round shapes that hold the whole tree,
// from the shortest on, for as long as one more layer saves more than it takes.
// If the shortest that are deep enough lack the memory, it returns none.
func (s *layerSearch) smallestWhole(f family) (trials []trial) {
	room, err := s.mostRoom(layers.Shape{Layers: []layers.Layer{f.first}, Rounds: 1})
	if err != nil {
		return nil
	}
	count := 1
	for f.compares() && count < s.stages() && !f.guide().CanHold(f.first, room[0], count-1) {
		count++
	}
	// Lengths are tried in pairs, whatever the cores, so that every switch gets the same answer.
	for ; count < s.stages(); count += 2 {
		pair := make([]trial, min(2, s.stages()-count))
		parallel.For(len(pair), func(i int) { pair[i], _ = s.try(f, count+i, 1) })
		trials = append(trials, slices.DeleteFunc(pair, func(t trial) bool { return !t.whole })...)
		if last := len(trials) - 1; last < 0 || last > 0 && footprint(trials[last].Summary) >= footprint(trials[last-1].Summary) {
			break
		}
	}
	slices.SortStableFunc(trials, func(a, b trial) int { return betterFirst(a.Summary, b.Summary) })
	return trials
}

// explore tries every family in one round and, if none holds the whole tree, in more.
func (s *layerSearch) explore(families []family) []trial {
	trials := s.tryAll(families, 1)
	if slices.ContainsFunc(trials, func(t trial) bool { return t.whole }) {
		return trials
	}
	families = slices.DeleteFunc(slices.Clone(families), func(f family) bool { return !f.loops })
	for rounds := 2; rounds <= s.rounds(); rounds++ {
		more := s.tryAll(families, rounds)
		if trials = append(trials, more...); !slices.ContainsFunc(more, func(t trial) bool { return t.Rounds == rounds && !t.whole }) {
			break // the tree is whole, or memory is short and not depth
		}
	}
	return trials
}

func (s *layerSearch) tryAll(families []family, rounds int) []trial {
	trials := make([][]trial, len(families))
	parallel.For(len(families), func(i int) { trials[i] = s.tryLengths(families[i], rounds) })
	return slices.Concat(trials...)
}

// tryLengths tries a family at its longest. Where the rule budget is what binds,
// a shorter shape may use the rules better, so those are tried too: a larger
// budget then weighs all that a smaller one does, and cannot do worse.
func (s *layerSearch) tryLengths(f family, rounds int) (trials []trial) {
	for count := min(s.stages()-1, cmp.Or(f.mostLayers, mostLayers)); count > 0; count-- {
		t, err := s.try(f, count, rounds)
		if err != nil {
			continue
		}
		if trials, count = append(trials, t), t.layers; !t.trimmed {
			break
		}
		if len(trials) == 1 {
			s.tryAhead(f, count-1, rounds)
		}
	}
	return trials
}

// tryAhead has all cores make the trials that tryLengths is about to ask for, from a length down.
func (s *layerSearch) tryAhead(f family, longest, rounds int) {
	var enough atomic.Bool
	parallel.For(longest, func(i int) {
		if enough.Load() {
			return
		}
		if t, err := s.try(f, longest-i, rounds); err == nil && !t.trimmed {
			enough.Store(true)
		}
	})
}

// try returns the trial of a family's shape.
func (s *layerSearch) try(f family, count, rounds int) (trial, error) {
	if err := s.ctx.Err(); err != nil {
		return trial{}, err
	}
	shape := layers.Shape{Layers: append([]layers.Layer{f.first}, slices.Repeat(f.rest, count)[:count-1]...), Rounds: rounds}
	if count > 1 && f.compares() {
		shape.Mixes = s.mixes
	}
	key := trialKey{shape: fmt.Sprint(shape.Layers, rounds)}
	if shape.Mixes != nil {
		key.guide = f.guide()
	}
	outcome, _ := s.tried.LoadOrStore(key, sync.OnceValues(func() (trial, error) { return s.pack(shape, f.guide()) }))
	return outcome.(func() (trial, error))()
}

// pack packs the tree into a shape with all the memory that the budget has,
// then cuts the shape down to what it needs, with headroom.
func (s *layerSearch) pack(shape layers.Shape, guide *packing.Guide) (trial, error) {
	room, err := s.mostRoom(shape)
	if err != nil {
		return trial{}, err
	}
	packed := guide.Pack(shape, room)
	figures := packed.Figures()
	packed.Shape = sized(shape, figures, room)
	plan, _, err := s.lay(s.Model, s.encoding(&packed.Placement))
	if err != nil {
		return trial{}, err
	}
	t := s.trial(packed, figures)
	t.Stages, t.TCAMBlocks, t.SRAMBlocks = plan.Stages, plan.TCAMBlocks, plan.SRAMBlocks
	return t, nil
}

func (s *layerSearch) encoding(placement *layers.Placement) *layers.Encoding {
	return &layers.Encoding{Placement: placement, Prefix: treePrefix}
}

// trial trims a packing to the rule budget and scores it.
func (s *layerSearch) trial(packed *packing.Packing, figures packing.Figures) trial {
	t := trial{layers: len(packed.Layers), whole: figures.Splits == s.source.Splits(), trimmed: figures.Entries > s.rules()}
	if t.trimmed {
		packed.Trim(s.rules())
		figures = packed.Figures()
	}
	nanoseconds, looping := latency(1), 0.0
	for round, share := range figures.RoundShares[1:] {
		nanoseconds, looping = nanoseconds+share*(latency(round+2)-latency(1)), looping+share
	}
	t.Summary = s.scored(figures.Tally, nanoseconds)
	t.Encoding, t.Bit, t.Rounds, t.LoopShare = packed.Name(), packed.Bit(s.Model.Features), len(figures.RoundShares), looping
	t.Depth, t.Leaves, t.Entries = figures.Depth, figures.Splits+1, figures.Entries
	t.ShortOfRules = t.trimmed
	t.core = func() (*model.Model, compiler.Part) {
		return s.withTree(packed.Pruned()), s.encoding(&packed.Placement)
	}
	return t
}

// shortlist keeps the best trial, and the best of each other make.
func shortlist(trials []trial) (drafts []draft) {
	const most = 6
	slices.SortStableFunc(trials, func(a, b trial) int { return betterFirst(a.Summary, b.Summary) })
	for _, t := range trials {
		sameMake := func(d draft) bool {
			return d.Encoding == t.Encoding && d.Bit == t.Bit && d.Rounds == t.Rounds && (d.Stages == t.Stages || len(drafts) > 1)
		}
		if len(drafts) < most && !slices.ContainsFunc(drafts, sameMake) {
			drafts = append(drafts, t.draft)
		}
	}
	return drafts
}
