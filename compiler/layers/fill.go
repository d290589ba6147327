package layers

import (
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/internal/parallel"
)

// clustersPerJob is how many clusters one core takes at a time.
const clustersPerJob = 128

// way is the action that sends a packet to a node's cluster.
type way struct {
	action int32
	args   []uint32
}

// entrances holds the ways to one step's clusters. A node that is only passed on is a root in several steps.
type entrances struct {
	roots  []int32
	ways   []way
	ofRoot map[int32]int32
}

func (e *entrances) index() {
	e.ofRoot = make(map[int32]int32, len(e.roots))
	for i, root := range e.roots {
		e.ofRoot[root] = int32(i)
	}
}

// Fill implements compiler.Part. An entry holds what the next cluster compares, so all ways are found first.
func (e *Encoding) Fill(f *compiler.Filler) {
	byLayer, steps := e.writers(f)
	writers := slices.Concat(byLayer...)
	parallel.For(len(steps), func(i int) { steps[i].index() })
	parallel.For(len(writers), func(i int) { writers[i].findWays() })
	tables := make([][]program.Entry, len(byLayer))
	parallel.For(len(tables), func(layer int) { tables[layer] = shareTable(byLayer[layer]) })
	parallel.For(len(writers), func(i int) { writers[i].write() })
	for layer, rows := range tables {
		if e.Layers[layer].Kind != Compare {
			for _, w := range byLayer[layer] {
				rows = append(rows, w.rows...)
			}
		}
		f.Add(e.TableName(layer), rows...)
	}
}

// shareTable gives each writer of a Compare layer its part of the table, which saves joining them.
func shareTable(writers []*rowWriter) []program.Entry {
	size := 0
	for _, w := range writers {
		size += w.outcomes
	}
	table := make([]program.Entry, size)
	rest := table
	for _, w := range writers {
		w.rows, rest = rest[:0:w.outcomes], rest[w.outcomes:]
	}
	return table
}

// writers shares out each layer's clusters, and numbers them.
func (e *Encoding) writers(f *compiler.Filler) (byLayer [][]*rowWriter, steps []*entrances) {
	byLayer = make([][]*rowWriter, len(e.Layers))
	next, states := new(entrances), slices.Repeat([]uint32{1}, len(e.Layers))
	states[0] = 0
	for step, roots := range e.frontiers() {
		layer := e.Table(step)
		table := &f.Program.Tables[f.Program.TableIndex(e.TableName(layer))]
		ways := make([]way, len(roots))
		*next = entrances{roots: roots, ways: ways}
		steps, next = append(steps, next), new(entrances)
		for some := range slices.Chunk(roots, clustersPerJob) {
			byLayer[layer] = append(byLayer[layer], &rowWriter{
				Encoding: e, filler: f, table: table, step: step, roots: some, ways: ways[:len(some)], next: next, state: states[layer],
			})
			ways, states[layer] = ways[len(some):], states[layer]+uint32(len(some))
		}
	}
	return byLayer, steps
}

// rowWriter writes the entries of consecutive clusters of one step.
type rowWriter struct {
	*Encoding
	filler *compiler.Filler
	table  *program.Table
	step   int
	roots  []int32
	// ways lead to these clusters, and next to those of the following step.
	ways []way
	next *entrances
	// state is the present cluster's.
	state uint32
	// outcomes counts the entries of a Compare step.
	outcomes int

	rows []program.Entry
	// matches and args are unused memory, from which rows take theirs.
	matches []program.Match
	args    []uint32
}

func (w *rowWriter) kind() Kind { return w.Layers[w.Table(w.step)].Kind }

func (w *rowWriter) findWays() {
	if w.kind() == Compare {
		w.compareWays()
		return
	}
	for i := range w.roots {
		w.setWay(i, 0, nil)
	}
}

func (w *rowWriter) write() {
	switch w.kind() {
	case Direct:
		w.Optimisers.Use(w.directRows)
	case Marks:
		w.marksRows()
	case Compare:
		w.matches = make([]program.Match, w.outcomes*len(w.table.Keys))
		w.compareRows()
	}
}

// take cuts n elements off a block of memory, which it renews when it runs out.
func take[T any](block *[]T, n int) []T {
	if len(*block) < n {
		*block = make([]T, clustersPerJob*n)
	}
	taken := (*block)[:n:n]
	*block = (*block)[n:]
	return taken
}

// add adds an entry of the present cluster that leads to exit, and returns its
// match after the bank and the state, for the caller to set.
func (w *rowWriter) add(exit int32) []program.Match {
	var to way
	if w.Steps[exit] == Cut {
		to = way{verdictAction, w.filler.Verdict(0, w.Tree.ClassAt(exit))}
	} else {
		to = w.next.ways[w.next.ofRoot[exit]]
	}
	match := take(&w.matches, len(w.table.Keys))
	w.rows = append(w.rows, program.Entry{Match: match, Action: to.action, Args: to.args})
	match[0].Value = w.filler.Bank
	if !w.hasState(w.Table(w.step)) {
		return match[1:]
	}
	match[1].Value = w.state
	return match[2:]
}

// setWay records the way to one of the writer's clusters, before it writes any.
func (w *rowWriter) setWay(cluster, mix int, addends []uint32) {
	args := take(&w.args, 1+len(addends))
	args[0] = w.state + uint32(cluster)
	copy(args[1:], addends)
	w.ways[cluster] = way{verdictAction + 1 + int32(mix), args}
}
