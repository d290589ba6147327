package placement

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"
	"time"

	"coppice/search/placement/topology"
)

func needSolver(tb testing.TB) {
	if _, err := exec.LookPath(SolverProgram); err != nil {
		tb.Skip(err)
	}
}

// drawTopology makes a connected graph, with shortest paths between random roles or with random walks for paths.
func drawTopology(random *rand.Rand, count int) *topology.Topology {
	for {
		switches := make([]topology.Switch, count)
		for at := range switches {
			roles := []topology.Role{"", "", "", "", topology.Ingress, topology.Ingress, topology.Egress, topology.Both}
			switches[at] = topology.Switch{Name: fmt.Sprint("s", at), Role: roles[random.IntN(len(roles))], Links: map[string][]uint32{}}
			for range min(at, 1+random.IntN(2)) {
				other := switches[at-1-random.IntN(min(at, 3))]
				switches[at].Links[other.Name], other.Links[switches[at].Name] = nil, nil
			}
		}
		var routes [][]string
		for range max(0, random.IntN(3*count)-2*count) {
			route := []string{switches[random.IntN(count)].Name}
			for _, at := range slices.Concat(random.Perm(count), random.Perm(count)) {
				if _, linked := switches[at].Links[route[len(route)-1]]; linked && !slices.Contains(route, switches[at].Name) {
					route = append(route, switches[at].Name)
				}
			}
			routes = append(routes, route)
		}
		if t, err := topology.New(switches, routes); err == nil {
			return t
		}
	}
}

// drawProblem gives each switch on a path its own prices, and room for some of the layers.
func drawProblem(seed uint64, switches, depth int) *problem {
	random := rand.New(rand.NewPCG(seed, 8))
	t := drawTopology(random, switches)
	p := &problem{topology: t, graph: graphOf(t.Paths()), depth: depth, rooms: make([]*room, switches)}
	p.latencyWeight = []float64{0, 0.1, 0.5, 0.9, 1}[random.IntN(5)]
	for at, onPath := range t.OnPaths() {
		if !onPath {
			continue
		}
		r, capacity := &room{fits: make([]bool, 1<<depth)}, 4+random.IntN(3*depth)
		for range depth {
			r.price = append(r.price, 1+random.IntN(5))
		}
		for set := range r.fits {
			r.fits[set] = r.total(layerSet(set)) <= capacity
		}
		p.rooms[at] = r
	}
	return p
}

func (r *room) total(set layerSet) (total int) {
	for _, layer := range set.layers() {
		total += r.price[layer]
	}
	return total
}

// plainObjective follows the definition, path by path. It is infinite for what is no placement.
func plainObjective(p *problem, paths [][]int, held holdings) float64 {
	if held == nil {
		return math.Inf(1)
	}
	objective := 0.0
	for at, set := range held {
		if set != 0 && (p.rooms[at] == nil || !p.rooms[at].fits[set]) {
			return math.Inf(1)
		}
		for ; set != 0; set &= set - 1 {
			objective += (1 - p.latencyWeight) * float64(p.rooms[at].price[bits.TrailingZeros16(uint16(set))])
		}
	}
	for _, path := range paths {
		hop := 0
		for layer := range p.depth {
			for !held[path[hop]].has(layer) {
				if hop++; hop == len(path) {
					return math.Inf(1)
				}
			}
		}
		objective += p.latencyWeight * float64(hop+1)
	}
	return objective
}

func pathsOf(p *problem) (paths [][]int) {
	for path := range p.topology.Paths() {
		paths = append(paths, slices.Clone(path))
	}
	return paths
}

func exhaustive(p *problem, paths [][]int, held holdings) float64 {
	if len(held) == len(p.rooms) {
		return plainObjective(p, paths, held)
	}
	least := math.Inf(1)
	for set := range layerSet(1 << p.depth) {
		if r := p.rooms[len(held)]; set == 0 || r != nil && r.fits[set] {
			least = min(least, exhaustive(p, paths, append(held, set)))
		}
	}
	return least
}

// smallProblem has at most 2^18 holdings.
func smallProblem(seed uint64) *problem {
	size := [][2]int{{6, 3}, {8, 2}, {5, 3}, {4, 4}, {9, 1}}[seed%5]
	return drawProblem(seed, size[0], size[1])
}

func same(a, b float64) bool { return a == b || math.Abs(a-b) < 1e-6 }

func objectiveBy(t *testing.T, p *problem, method Method) float64 {
	t.Helper()
	found, _, err := p.find(t.Context(), method, time.Hour)
	if err != nil || found.proven != (method == ILP) {
		t.Fatalf("%s: %+v, %v", method, found, err)
	}
	objective := plainObjective(p, pathsOf(p), found.held)
	if found.held != nil && !same(objective, p.figures(found.held).Objective) {
		t.Fatalf("%s: %v has the objective %v, but %+v is reported", method, found.held, objective, p.figures(found.held))
	}
	return objective
}

func TestILPMatchesExhaustiveSearch(t *testing.T) {
	needSolver(t)
	const problems = 150
	impossible, beaten := 0, 0
	for seed := range uint64(problems) {
		p := smallProblem(seed)
		want, got, greedy := exhaustive(p, pathsOf(p), nil), objectiveBy(t, p, ILP), objectiveBy(t, p, Greedy)
		if !same(got, want) || got > greedy+1e-6 {
			t.Errorf("seed %d: the ILP gives %v, exhaustive search %v and greedy %v", seed, got, want, greedy)
		}
		if p.hopeless() != nil && !math.IsInf(want, 1) {
			t.Errorf("seed %d: a path is called hopeless, but a placement exists", seed)
		}
		if math.IsInf(want, 1) {
			impossible++
		} else if !same(got, greedy) {
			beaten++
		}
	}
	t.Logf("%d problems: %d impossible, and greedy beaten in %d", problems, impossible, beaten)
	if impossible == 0 || beaten < problems/4 {
		t.Error("the problems are too easy")
	}
}

func TestHeuristicMatchesExhaustiveSearch(t *testing.T) {
	for seed := range uint64(60) {
		p := smallProblem(seed)
		if got, want := objectiveBy(t, p, Heuristic), exhaustive(p, pathsOf(p), nil); !same(got, want) {
			t.Errorf("seed %d: the heuristic gives %v and exhaustive search %v", seed, got, want)
		}
	}
}

func TestHeuristicIsNeverWorseThanGreedy(t *testing.T) {
	for seed := range uint64(10) {
		p := drawProblem(seed, 14, 3)
		if got, greedy := objectiveBy(t, p, Heuristic), objectiveBy(t, p, Greedy); got > greedy+1e-6 {
			t.Errorf("seed %d: the heuristic gives %v and greedy %v", seed, got, greedy)
		}
	}
}

func TestPathByPathFormulationHasTheSameOptimum(t *testing.T) {
	needSolver(t)
	for seed := range uint64(15) {
		p := smallProblem(seed)
		found, err := p.solve(t.Context(), p.formulateByPath(), time.Hour)
		if got, want := plainObjective(p, pathsOf(p), found.held), exhaustive(p, pathsOf(p), nil); err != nil || !same(got, want) {
			t.Errorf("seed %d: got %v, %v; want %v", seed, got, err, want)
		}
	}
}
