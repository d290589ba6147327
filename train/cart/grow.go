package cart

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"coppice/internal/parallel"
	"coppice/model"
	"coppice/traffic"
)

// Nodes with fewer rows are not worth another goroutine, for a sub-tree or for a feature.
const (
	parallelSubtreeRows = 1 << 10
	parallelFeatureRows = 1 << 16
)

// grower reorders its columns so that each node's rows lie side by side.
type grower struct {
	ctx      context.Context
	options  Options
	features []model.Feature
	columns  []rankedColumn
	labels   []uint8
	// denseLabels is scratch space, which each node uses at its own rows.
	denseLabels []uint8

	// idle holds a splitter for each core that has no work.
	idle      chan *splitter
	subtrees  sync.WaitGroup
	nodes     atomic.Int64
	mostNodes int64
	settled   atomic.Int64
}

// branch is a node of a growing tree. Only a leaf has counts, and only of the classes in it.
type branch struct {
	feature, threshold uint32
	children           *[2]branch
	counts             []classRows
}

type classRows struct {
	class uint8
	rows  int32
}

func grow(ctx context.Context, data *traffic.Dataset, rows []int32, options Options) (*model.Tree, error) {
	cores, classes := runtime.GOMAXPROCS(0), len(options.Weights)
	g := &grower{
		ctx: ctx, options: options, features: data.Features, columns: make([]rankedColumn, len(data.Columns)),
		labels: make([]uint8, len(rows)), denseLabels: make([]uint8, len(rows)),
		idle: make(chan *splitter, cores), mostNodes: int64(min(model.MaxNodes, model.MaxCounts/classes)),
	}
	features := make([]int, len(data.Columns))
	parallel.For(len(features), func(i int) { features[i], g.columns[i] = i, rankColumn(data.Columns[i], rows) })
	for i, row := range rows {
		g.labels[i] = uint8(data.Labels[0][row])
	}
	for range cores {
		g.idle <- &splitter{}
	}
	var root branch
	g.start(&root, 0, len(rows), 0, features)
	g.subtrees.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if g.nodes.Load() > g.mostNodes {
		return nil, fmt.Errorf("the tree passes the limit of %d nodes: set --min-leaf or --max-depth", g.mostNodes)
	}
	size := int(g.nodes.Load())
	tree := &model.Tree{Classes: classes, Nodes: make([]model.Node, 0, size), Counts: make([]float64, size*classes)}
	g.flatten(tree, &root)
	tree.SumUp(tree.Counts)
	return tree, nil
}

// start grows a sub-tree on the next core that is free.
func (g *grower) start(b *branch, from, to, depth int, features []int) {
	g.subtrees.Go(func() {
		s := <-g.idle
		g.extend(s, b, from, to, depth, features)
		g.idle <- s
	})
}

// extend grows the sub-tree of some rows, by the features that may still divide them.
func (g *grower) extend(s *splitter, b *branch, from, to, depth int, features []int) {
	if g.nodes.Add(1) > g.mostNodes || to-from >= parallelSubtreeRows && g.ctx.Err() != nil {
		return
	}
	counts := g.countClasses(s, from, to)
	var best split
	if len(counts) > 1 && (g.options.MaxDepth == 0 || depth < g.options.MaxDepth) {
		best, features = g.choose(s, g.rowSet(from, to, counts), features)
	}
	if best.purity == 0 {
		b.counts = counts
		g.settle(to - from)
		return
	}
	b.feature, b.threshold = uint32(best.feature), g.columns[best.feature].threshold(g.features[best.feature], best.below, best.above)
	b.children = new([2]branch)
	middle := g.partition(from, to, best, features)
	if min(middle-from, to-middle) >= parallelSubtreeRows {
		g.start(&b.children[0], from, middle, depth+1, features)
	} else {
		g.extend(s, &b.children[0], from, middle, depth+1, features)
	}
	g.extend(s, &b.children[1], middle, to, depth+1, features)
}

// settle reports progress for rows that have reached their leaf.
func (g *grower) settle(rows int) {
	if g.options.Progress == nil {
		return
	}
	settled, total := g.settled.Add(int64(rows)), int64(len(g.labels))
	if percent := 100 * settled / total; percent > 100*(settled-int64(rows))/total {
		g.options.Progress(int(percent))
	}
}

func (g *grower) countClasses(s *splitter, from, to int) []classRows {
	rows := s.left[:len(g.options.Weights)]
	clear(rows)
	for _, class := range g.labels[from:to] {
		rows[class]++
	}
	counts := make([]classRows, 0, 2)
	for class, count := range rows {
		if count > 0 {
			counts = append(counts, classRows{uint8(class), count})
		}
	}
	return counts
}

func (g *grower) rowSet(from, to int, counts []classRows) *rowSet {
	set := &rowSet{
		from: from, to: to, classes: g.labels[from:to], minLeaf: int32(max(min(g.options.MinLeaf, to-from), 1)),
		rows: make([]int32, len(counts)), weights: make([]float64, len(counts)),
	}
	var dense [256]uint8
	for i, count := range counts {
		dense[count.class], set.rows[i], set.weights[i] = uint8(i), count.rows, g.options.Weights[count.class]
	}
	if len(counts) < len(g.options.Weights) {
		set.classes = g.denseLabels[from:to]
		for i, class := range g.labels[from:to] {
			set.classes[i] = dense[class]
		}
	}
	return set
}

// choose returns the best split, and the features that allow any. The others allow none further down either.
func (g *grower) choose(own *splitter, set *rowSet, features []int) (best split, useful []int) {
	splits := make([]split, len(features))
	g.share(own, set.to-set.from, len(features), func(s *splitter, i int) {
		splits[i] = s.best(features[i], &g.columns[features[i]], set)
	})
	useful = make([]int, 0, len(features))
	for _, candidate := range splits {
		if candidate.purity > 0 {
			useful = append(useful, candidate.feature)
		}
		if candidate.beats(best) {
			best = candidate
		}
	}
	return best, useful
}

// share does a node's jobs, with the help of idle cores if it has many rows.
func (g *grower) share(own *splitter, rows, jobs int, do func(s *splitter, job int)) {
	var next atomic.Int32
	work := func(s *splitter) {
		for job := int(next.Add(1)) - 1; job < jobs; job = int(next.Add(1)) - 1 {
			do(s, job)
		}
	}
	var helpers sync.WaitGroup
	for helping := rows >= parallelFeatureRows; helping; {
		select {
		case s := <-g.idle:
			helpers.Go(func() { work(s); g.idle <- s })
			helping = int(next.Load()) < jobs
		default:
			helping = false
		}
	}
	work(own)
	helpers.Wait()
}

// partition moves the rows that go left to the front, and returns where the others start.
func (g *grower) partition(from, to int, by split, features []int) int {
	// Swaps are found for one column and repeated on the others, a batch at a time so that they stay in the cache.
	var swaps [256][2]int32
	ranks, limit := g.columns[by.feature].ranks, uint16(by.below)
	low, high := from, to-1
	for low <= high {
		batch := swaps[:0]
		for low <= high && len(batch) < len(swaps) {
			switch {
			case ranks[low] <= limit:
				low++
			case ranks[high] > limit:
				high--
			default:
				batch = append(batch, [2]int32{int32(low), int32(high)})
				low, high = low+1, high-1
			}
		}
		swapAll(g.labels, batch)
		for _, feature := range features {
			swapAll(g.columns[feature].ranks, batch)
		}
	}
	return low
}

func swapAll[T any](values []T, swaps [][2]int32) {
	for _, swap := range swaps {
		values[swap[0]], values[swap[1]] = values[swap[1]], values[swap[0]]
	}
}

// flatten appends a sub-tree's nodes, each before its children, and returns the place of its root.
func (g *grower) flatten(tree *model.Tree, b *branch) int32 {
	at := int32(len(tree.Nodes))
	tree.Nodes = append(tree.Nodes, model.Node{Feature: model.Leaf})
	for _, count := range b.counts {
		tree.CountsAt(at)[count.class] = float64(count.rows) * g.options.Weights[count.class]
	}
	if b.children != nil {
		left, right := g.flatten(tree, &b.children[0]), g.flatten(tree, &b.children[1])
		tree.Nodes[at] = model.Node{Feature: int32(b.feature), Threshold: b.threshold, Left: left, Right: right}
	}
	return at
}
