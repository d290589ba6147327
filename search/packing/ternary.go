package packing

import (
	"math"
	"slices"
	"sort"

	"coppice/compiler/layers"
	"coppice/model"
)

// fillTernary takes only splits that the Compare layers after it could not, since TCAM is dear.
func (p *packer) fillTernary(layer layers.Layer, room int) (rows int) {
	var taken []int32
	admits := admitter(layer, len(p.features))
	for _, at := range p.order().splits {
		if p.cluster[at] > 0 && int(p.need[at]) > p.comparing && len(taken) < room && admits(p.tree.Nodes[at]) {
			p.take(at)
			taken = append(taken, at)
		}
	}
	if rows, _ = p.Rows(p.step, p.roots, room); rows > room {
		if layer.Kind == layers.Direct {
			taken = p.byWorthPerRow(layer, taken)
		}
		taken, rows = p.mostThatFit(taken, room)
	}
	for _, at := range taken {
		p.costs[at] = max(1, float32(rows-len(p.roots))/float32(len(taken)))
	}
	return rows
}

// mostThatFit gives back the last of the taken splits until the rest fit.
func (p *packer) mostThatFit(taken []int32, room int) (kept []int32, rows int) {
	sequence, rows := p.sequence(taken), len(p.roots)
	// Each count is a whole pass of the prefix optimiser, so the steps between them grow by 4%.
	const growth = 1.04
	countAt := func(i int) int { return max(i, int(math.Pow(growth, float64(i))*8)-8) }
	steps := sort.Search(len(taken), func(i int) bool { return i > 400 || countAt(i+1) >= len(taken) })
	steps = sort.Search(steps, func(i int) bool {
		sequence.keep(countAt(i + 1))
		counted, _ := p.Rows(p.step, p.roots, room)
		if counted <= room {
			rows = counted
		}
		return counted > room
	})
	sequence.keep(countAt(steps))
	return taken[:sequence.kept], rows
}

// byWorthPerRow orders a Direct step's splits by their worth for the rows that
// they are likely to add. One side of a split takes the rows that the other
// leaves; all below the other is repeated for each of its prefixes.
func (p *packer) byWorthPerRow(layer layers.Layer, taken []int32) []int32 {
	type path struct {
		repeats, rate float64
		// paid has a bit for each feature whose prefixes are counted in repeats.
		paid uint64
	}
	worth := p.order().worth
	rates := make([]float64, len(p.tree.Nodes))
	var descend func(at int32, above path)
	descend = func(at int32, above path) {
		if int(p.Steps[at]) != p.step {
			return
		}
		node := p.tree.Nodes[at]
		prefixes := 1.0
		if !slices.Contains(layer.Ranged, int(node.Feature)) {
			prefixes = layers.LikelyPrefixes(p.features[node.Feature].Bits)
		}
		// The guess is rough, so only its root is trusted.
		above.rate = min(above.rate, worth[at]/math.Sqrt(above.repeats*prefixes))
		rates[at] = above.rate
		light, heavy := node.Left, node.Right
		if worth[light] > worth[heavy] {
			light, heavy = heavy, light
		}
		descend(heavy, above)
		if feature := uint64(1) << (node.Feature % 64); above.paid&feature == 0 {
			above.repeats, above.paid = above.repeats*prefixes, above.paid|feature
		}
		descend(light, above)
	}
	for _, root := range p.roots {
		descend(root, path{repeats: 1, rate: math.Inf(1)})
	}
	return sortedByWorth(taken, rates)
}

// admitter returns a function that tells whether a layer can test one more split.
func admitter(layer layers.Layer, features int) func(model.Node) bool {
	places, marked := make([]int, features), make([][]uint32, features)
	for i, feature := range layer.Features {
		places[feature] = i + 1
	}
	return func(node model.Node) bool {
		place, thresholds := places[node.Feature], &marked[node.Feature]
		if place == 0 || layer.Kind != layers.Marks || slices.Contains(*thresholds, node.Threshold) {
			return place > 0
		}
		if len(*thresholds) == layer.Marks[place-1] {
			return false
		}
		*thresholds = append(*thresholds, node.Threshold)
		return true
	}
}
