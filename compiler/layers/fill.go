package layers

import (
	"slices"

	"coppice/compiler"
	"coppice/compiler/prefix"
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

// Fill implements compiler.Part.
func (e *Encoding) Fill(f *compiler.Filler) {
	var (
		frontiers   [][]int32
		firstStates []uint32
		states      = slices.Repeat([]uint32{1}, len(e.Layers))
	)
	states[0] = 0
	for step, roots := range e.frontiers() {
		frontiers, firstStates = append(frontiers, roots), append(firstStates, states[e.Table(step)])
		states[e.Table(step)] += uint32(len(roots))
	}
	// An entry holds what the next cluster compares, so the last step comes first.
	ways := make([]way, len(e.Tree.Nodes))
	for step, roots := range slices.Backward(frontiers) {
		table := &f.Program.Tables[f.Program.TableIndex(e.TableName(e.Table(step)))]
		jobs := slices.Collect(slices.Chunk(roots, clustersPerJob))
		rows := make([][]program.Entry, len(jobs))
		parallel.For(len(jobs), func(job int) {
			w := rowWriter{
				Encoding: e, filler: f, table: table, ways: ways,
				step: step, state: firstStates[step] + uint32(job*clustersPerJob),
			}
			rows[job] = w.write(jobs[job])
		})
		f.Add(table.Name, slices.Concat(rows...)...)
	}
}

// rowWriter writes the entries of consecutive clusters of one step.
type rowWriter struct {
	*Encoding
	filler *compiler.Filler
	table  *program.Table
	ways   []way
	step   int
	state  uint32

	rows []program.Entry
	// matches and args are unused memory, from which rows take theirs.
	matches []program.Match
	args    []uint32
}

func (w *rowWriter) write(roots []int32) []program.Entry {
	switch w.Layers[w.Table(w.step)].Kind {
	case Direct:
		w.Optimisers.Use(func(optimiser *prefix.Optimiser) { w.directRows(roots, optimiser) })
	case Marks:
		w.marksRows()
	case Compare:
		rows, _ := w.Rows(w.step, roots, w.table.Size)
		w.rows, w.matches = make([]program.Entry, 0, rows), make([]program.Match, rows*len(w.table.Keys))
		w.compareRows(roots)
	}
	return w.rows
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
	to := w.ways[exit]
	if w.Steps[exit] == Cut {
		to = way{verdictAction, w.filler.Verdict(0, w.Tree.ClassAt(exit))}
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

// finishCluster records the way to the present cluster, and moves to the next.
func (w *rowWriter) finishCluster(root int32, mix int, addends []uint32) {
	args := take(&w.args, 1+len(addends))
	args[0] = w.state
	copy(args[1:], addends)
	w.ways[root] = way{verdictAction + 1 + int32(mix), args}
	w.state++
}
