package packing

import "coppice/compiler/layers"

// Packing is a pruning of the tree, laid into a shape.
type Packing struct {
	layers.Placement
	source *Source
	// costs holds the entries that each placed split added.
	costs []float32
	// byLayer and entries are the result of Usage, unless byLayer is nil.
	byLayer []int
	entries int
}

// packer fills one step after another, from the root down.
type packer struct {
	*Guide
	*Packing
	// cluster holds, for a split that the present step can take, its cluster's index plus one.
	cluster []int32
	roots   []int32
	step    int
	// after is the number of steps after this one, and comparing that of Compare steps among them.
	after, comparing int
}

// Pack places as much of the tree as the shape's layers take, if one bank of each has room for so many entries.
func (g *Guide) Pack(shape layers.Shape, room []int) *Packing {
	size := len(g.tree.Nodes)
	p := packer{Guide: g, roots: []int32{0}, cluster: make([]int32, size), Packing: &Packing{
		source: g.Source, costs: make([]float32, size), byLayer: make([]int, len(shape.Layers)),
		Placement: g.placement(shape),
	}}
	steps := len(shape.Layers) * shape.Rounds
	for step := 1; step < steps; step++ {
		if shape.Layers[shape.Table(step)].Kind == layers.Compare {
			p.comparing++
		}
	}
	for ; p.step < steps && len(p.roots) > 0 && g.wanted[0]; p.step++ {
		table, roundsLeft := shape.Table(p.step), shape.Rounds-p.step/len(shape.Layers)
		p.after = steps - 1 - p.step
		rows := p.fill(shape.Layers[table], (room[table]-p.byLayer[table])/roundsLeft)
		p.byLayer[table], p.entries = p.byLayer[table]+rows, p.entries+rows
		p.advance()
		if shape.Layers[shape.Table(p.step+1)].Kind == layers.Compare {
			p.comparing--
		}
	}
	if p.step == 0 || shape.Layers[0].Kind == layers.Marks {
		p.byLayer = nil // the root's one entry, or those of the mark tables, were not counted
	}
	p.dropUseless(0)
	return p.Packing
}

// order is the order in which the step takes splits. Until the last step, what
// matters is to get to the sub-trees that have the most to gain.
func (p *packer) order() ranking {
	if p.after == 0 {
		return p.byRate()
	}
	return p.byTotal
}

// fill gives the step its splits and returns how many entries they take.
func (p *packer) fill(layer layers.Layer, room int) int {
	p.open(room)
	if layer.Kind == layers.Compare {
		return p.fillCompare(room)
	}
	return p.fillTernary(layer, room)
}

// open starts the step's clusters. If just passing them all on would fill the table, the lesser ones are given up.
func (p *packer) open(room int) {
	if most := min(max(room/2, min(room, 1)), layers.MaxStates/p.Rounds-1); len(p.roots) > most {
		for _, root := range p.roots {
			p.cluster[root] = 1
		}
		p.roots = p.roots[:0]
		for _, at := range p.order().splits {
			if p.cluster[at] > 0 && len(p.roots) < most {
				p.roots = append(p.roots, at)
			}
			p.cluster[at] = 0
		}
	}
	for i, root := range p.roots {
		p.cluster[root] = int32(i) + 1
	}
}

// take gives a split to the present step, which can then take its children.
func (p *packer) take(at int32) {
	node := p.tree.Nodes[at]
	p.Steps[at] = int16(p.step)
	p.cluster[node.Left], p.cluster[node.Right], p.cluster[at] = p.cluster[at], p.cluster[at], 0
}

// advance makes the wanted splits just below the present step the next one's roots.
func (p *packer) advance() {
	var next []int32
	for _, root := range p.roots {
		p.Exits(root, p.step, func(exit int32) {
			if p.wanted[exit] {
				next = append(next, exit)
			}
		})
	}
	p.roots = next
	clear(p.cluster)
}

// fillCompare takes first the splits that spare their sub-tree a layer, then any that cost little.
func (p *packer) fillCompare(room int) (rows int) {
	const cheap = 2
	clusters, rows := make([]layers.Tests, len(p.roots)), len(p.roots)
	for _, needed := range []bool{true, false} {
		for _, at := range p.order().splits {
			if p.cluster[at] == 0 {
				continue
			}
			index := p.cluster[at] - 1
			if needed && int(p.need[at]) < min(p.comparing+1, int(p.need[p.roots[index]])) {
				continue
			}
			grown := clusters[index]
			if !grown.Add(p.tree.Nodes[at]) || !p.allows(&grown) {
				p.cluster[at] = 0
				continue
			}
			if added := grown.Outcomes() - clusters[index].Outcomes(); rows+added <= room && (needed || added <= cheap) {
				clusters[index], rows, p.costs[at] = grown, rows+added, max(float32(added), 0.5)
				p.take(at)
			}
		}
	}
	return rows
}
