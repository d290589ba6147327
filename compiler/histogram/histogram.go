// Package histogram holds the parts of a program that watch traffic for drift:
// a histogram per feature, a sampler of feature rows, and the thesis's detector.
package histogram

import (
	"cmp"
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/prefix"
	"coppice/compiler/program"
	"coppice/model"
)

// Name is the name of the Shape in a program.
const Name = "histograms"

// exactBits is the widest feature whose values are listed one by one, which takes no TCAM.
const exactBits = 4

// Shape is a compiler.Part that counts packets by bin for some features. Each
// bank has its own edges and its own cells, so an update miscounts no packet.
// It needs a frame with banks, and must be declared after any part that loops.
type Shape struct {
	// Features lists the watched features by their place in the model.
	Features []int `json:"features"`
}

// New watches at most that many of a model's features, those that decide the most rows.
func New(m *model.Model, most int) Shape {
	weights := make([]float64, len(m.Features))
	if m.Tree != nil && most < len(m.Features) {
		for i, node := range m.Tree.Nodes {
			if !node.IsLeaf() {
				for _, count := range m.Tree.CountsAt(int32(i)) {
					weights[node.Feature] += count
				}
			}
		}
	}
	features := make([]int, len(m.Features))
	for i := range features {
		features[i] = i
	}
	slices.SortStableFunc(features, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	features = features[:min(most, len(features))]
	slices.Sort(features)
	return Shape{features}
}

// Of returns the histograms that a program keeps, less any of features that the model lacks.
func Of(p *program.Program, m *model.Model) Shape {
	shape, _ := compiler.ShapeOf[Shape](p, Name)
	shape.Features = slices.DeleteFunc(shape.Features, func(f int) bool { return f < 0 || f >= len(m.Features) })
	return shape
}

// tableName names a feature's table, and its counter too.
func tableName(feature int) string { return fmt.Sprint("histogram_", feature) }

// Declare implements compiler.Part.
func (s Shape) Declare(b *compiler.Builder) {
	if len(s.Features) == 0 {
		return
	}
	b.Describe(Name, s)
	for _, feature := range s.Features {
		name, bits := tableName(feature), b.Model.Features[feature].Bits
		count := program.Action{
			Name: name + "_count", Params: []program.Param{{Name: "cell", Bits: 5}},
			Ops: []program.Op{program.CountIn(b.Counter(name, 2*model.MaxBins), program.ParamOf("cell"))},
		}
		kind, rows := program.Ternary, (model.MaxBins-1)*bits+1
		if bits <= exactBits {
			kind, rows = program.Exact, 1<<bits
		}
		b.Apply(program.Table{
			Name: name, Keys: []program.Key{compiler.BankKey(), b.FeatureKey(feature, kind)},
			Actions: []string{b.Action(count)}, Size: 2 * rows, Banking: program.Keyed,
		}, oncePerPacket(b)...)
	}
}

// oncePerPacket keeps a step from seeing a looping packet again.
func oncePerPacket(b *compiler.Builder) []program.Condition {
	if b.Program.Loop.Rounds > 1 {
		return []program.Condition{b.FirstRound()}
	}
	return nil
}

// Fill implements compiler.Part.
func (s Shape) Fill(f *compiler.Filler) {
	for _, feature := range s.Features {
		edges, bits := Edges(f.Model, feature, f.Settings), f.Model.Features[feature].Bits
		if err := model.CheckEdges(f.Model.Features[feature], edges); err != nil {
			f.Fail(err)
			continue
		}
		entry := func(match program.Match, bin int, priority int32) {
			f.Add(tableName(feature), program.Entry{
				Match: []program.Match{{Value: f.Bank}, match}, Priority: priority,
				Args: []uint32{f.Bank*model.MaxBins + uint32(bin)},
			})
		}
		if bits > exactBits {
			ternaryBins(edges, bits, entry)
			continue
		}
		for value := range uint32(1) << bits {
			entry(program.Match{Value: value}, model.BinOf(edges, value), 0)
		}
	}
}

// ternaryBins matches all values up to each edge, lower bins first, which takes half the rows of matching between edges.
func ternaryBins(edges []uint32, bits int, entry func(match program.Match, bin int, priority int32)) {
	for bin, edge := range append(slices.Clip(edges), model.MaxOf(bits)) {
		for span := range (prefix.Span{High: edge}).Expand() {
			if bin == 0 || span.High > edges[bin-1] {
				entry(span.Ternary(bits), bin, int32(model.MaxBins-bin))
			}
		}
	}
}

// Edges are a feature's bin edges: the settings', or else the baseline's. A model
// without one gets a bin for each value of a narrow feature, and else for each power of two.
func Edges(m *model.Model, feature int, settings compiler.Settings) []uint32 {
	if edges, set := settings.BinEdges[m.Features[feature].Name]; set {
		return edges
	}
	if m.Baseline != nil {
		return m.Baseline.Histograms[feature].Edges
	}
	bits, edges := m.Features[feature].Bits, []uint32{}
	if bits <= exactBits {
		for value := range model.MaxOf(bits) {
			edges = append(edges, value)
		}
		return edges
	}
	for bin := 1; bin < model.MaxBins; bin++ {
		edges = append(edges, model.MaxOf(bin*bits/model.MaxBins))
	}
	return slices.Compact(edges)
}

// Counter is the place of a watched feature's counter in a program.
func Counter(p *program.Program, feature int) int { return p.CounterIndex(tableName(feature)) }

// Counts returns one bank's MaxBins cells for a watched feature, from the cells
// of a program's counters or from their differences.
func Counts(p *program.Program, cells [][]uint64, feature, bank int) []uint64 {
	return cells[Counter(p, feature)][bank*model.MaxBins:][:model.MaxBins]
}
