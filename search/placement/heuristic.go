package placement

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

// The heuristic takes so many steps for each switch and layer, or fewer if
// they would visit the graph's nodes and links more than mostVisits times.
const (
	stepsPerChoice = 400
	mostVisits     = 100_000_000
)

// annealer moves layers between groups of switches. Single switches would not do: a
// layer can leave a leaf only when all its spines have it, which at first costs more.
type annealer struct {
	*problem
	random *rand.Rand
	// switches lists those on a path. The other lists give each one's groups.
	switches            []int
	before, after, tier [][]int
}

// heuristic improves on greedy placements by simulated annealing, always with the same
// seed. It returns nil if it finds no placement, which does not prove that there is none.
func (p *problem) heuristic(ctx context.Context) holdings {
	a := newAnnealer(p)
	held := p.bestStart(ctx)
	now, next := p.score(held), slices.Clone(held)
	best, bestScore := slices.Clone(held), now

	links, dearest := 0, 0
	for _, n := range p.graph {
		links, dearest = links+len(n.before), max(dearest, slices.Max(p.rooms[n.at].price))
	}
	unit := (1-p.latencyWeight)*float64(dearest) + p.latencyWeight
	energy := func(s score) float64 { return s.objective + 4*unit*s.missing }
	steps := min(stepsPerChoice*len(a.switches)*p.depth, mostVisits/(len(p.graph)+links))
	for step := 0; step < steps && ctx.Err() == nil; step++ {
		copy(next, held)
		for range 1 + a.random.IntN(3) {
			a.move(next)
		}
		if slices.Equal(next, held) {
			continue
		}
		s, temperature := p.score(next), unit*math.Pow(0.02, float64(step)/float64(steps))
		if s.beats(bestScore) {
			copy(best, next)
			bestScore = s
		}
		if energy(s)-energy(now) <= temperature*a.random.ExpFloat64() {
			held, next, now = next, held, s
		}
	}
	if bestScore.missing > 0 {
		return nil
	}
	p.trim(best)
	return best
}

// bestStart runs the greedy method on only the last switch of each path, then the last two, and so on to whole paths.
func (p *problem) bestStart(ctx context.Context) (best holdings) {
	for hops, longest := 1, 1; hops <= longest && (best == nil || ctx.Err() == nil); hops++ {
		held := make(holdings, len(p.rooms))
		for path := range p.topology.Paths() {
			longest = max(longest, len(path))
			p.fill(held, path[max(0, len(path)-hops):])
		}
		if best == nil || p.score(held).beats(p.score(best)) {
			best = held
		}
	}
	return best
}

func newAnnealer(p *problem) *annealer {
	count := len(p.rooms)
	a := &annealer{
		problem: p, random: rand.New(rand.NewPCG(1, 1)),
		before: make([][]int, count), after: make([][]int, count), tier: make([][]int, count),
	}
	add := func(group *[]int, at int) {
		if !slices.Contains(*group, at) {
			*group = append(*group, at)
		}
	}
	// A tier is the switches that paths first meet after equally many hops.
	hops, tierOf, tiers := make([]int, len(p.graph)), map[int]int{}, map[int][]int{}
	for i, n := range p.graph {
		for _, earlier := range n.before {
			hops[i] = max(hops[i], hops[earlier]+1)
			add(&a.before[n.at], p.graph[earlier].at)
			add(&a.after[p.graph[earlier].at], n.at)
		}
		if tier, seen := tierOf[n.at]; !seen || hops[i] < tier {
			tierOf[n.at] = hops[i]
		}
	}
	a.switches = slices.Sorted(maps.Keys(tierOf))
	for _, at := range a.switches {
		tiers[tierOf[at]] = append(tiers[tierOf[at]], at)
	}
	for _, at := range a.switches {
		a.tier[at] = tiers[tierOf[at]]
	}
	return a
}

// move takes a layer from one group of a switch and gives it to another. A switch drops others to make room.
func (a *annealer) move(held holdings) {
	at, layer := a.pick(a.switches), a.random.IntN(a.depth)
	for _, from := range a.group(at) {
		held[from] = held[from].without(layer)
	}
	for _, to := range a.group(at) {
		fits := a.rooms[to].fits
		if !fits[layerSet(0).with(layer)] {
			continue
		}
		for !fits[held[to].with(layer)] {
			held[to] = held[to].without(a.random.IntN(a.depth))
		}
		held[to] = held[to].with(layer)
	}
}

func (a *annealer) group(at int) []int {
	switch a.random.IntN(8) {
	case 0, 1:
		return []int{at}
	case 2:
		return a.before[at]
	case 3:
		return a.after[at]
	case 4:
		return a.tier[at]
	case 5:
		return a.tier[a.pick(slices.Concat(a.before[at], a.after[at], []int{at}))]
	}
	return nil
}

func (a *annealer) pick(switches []int) int { return switches[a.random.IntN(len(switches))] }
