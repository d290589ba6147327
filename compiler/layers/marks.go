package layers

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/prefix"
	"coppice/compiler/program"
	"coppice/model"
)

// In a Marks layer, bit i of a feature's mark says that the value is above the
// feature's i-th threshold. Marks start at zero, so a feature with no threshold needs no entry.

func (e *Encoding) markTable(feature int) string { return e.name(fmt.Sprint("mark_", feature)) }

func (e *Encoding) declareMarks(b *compiler.Builder, layer Layer) (keys []program.Key) {
	for i, feature := range layer.Features {
		name := e.markTable(feature)
		field := b.Field(name+"_bits", layer.Marks[i])
		set := b.Action(program.Action{
			Name:   "set_" + name,
			Params: []program.Param{{Name: "marks", Bits: layer.Marks[i]}},
			Ops:    []program.Op{program.Do(program.Set, field, program.ParamOf("marks"))},
		})
		b.Apply(program.Table{
			Name: name, Keys: []program.Key{compiler.BankKey(), b.FeatureKey(feature, program.Ternary)},
			Actions: []string{set}, Size: 2 * MarkRows, Banking: program.Keyed,
		})
		keys = append(keys, program.Key{Field: program.Whole(field), Kind: program.Ternary})
	}
	return keys
}

// markThresholds returns each feature's sorted thresholds in the first step.
func (p *Placement) markThresholds() [][]uint32 {
	thresholds := make([][]uint32, len(p.Features))
	p.walk(0, 0, func(at int32) {
		node := p.Tree.Nodes[at]
		if place, found := slices.BinarySearch(thresholds[node.Feature], node.Threshold); !found {
			thresholds[node.Feature] = slices.Insert(thresholds[node.Feature], place, node.Threshold)
		}
	}, nil)
	return thresholds
}

// markRules is the prefix list that tells how many of the thresholds lie below a value.
func (p *Placement) markRules(feature model.Feature, thresholds []uint32) (rules []prefix.Rule) {
	if len(thresholds) == 0 {
		return nil
	}
	var pieces []prefix.Piece
	low := uint32(0)
	for _, high := range append(slices.Clone(thresholds), feature.Max()) {
		pieces, low = append(pieces, prefix.Piece{Low: low, High: high, Weight: 1}), high+1
	}
	p.Optimisers.Use(func(o *prefix.Optimiser) { rules = o.List(prefix.Whole(feature.Bits), pieces) })
	return rules
}

// markRows counts a Marks layer's entries. If a feature's table overflows, they are over any limit.
func (p *Placement) markRows(limit int) (rows, beside int) {
	for feature, thresholds := range p.markThresholds() {
		rules := len(p.markRules(p.Features[feature], thresholds))
		if rules > MarkRows {
			return limit + 1, 0
		}
		beside += rules
	}
	p.Exits(0, 0, func(int32) { rows++ })
	return rows, beside
}

func (w *rowWriter) fillMarkTables(thresholds [][]uint32) {
	for _, feature := range w.Layers[0].Features {
		var list []program.Entry
		for _, rule := range w.markRules(w.Features[feature], thresholds[feature]) {
			list = append(list, program.Entry{
				Match: []program.Match{{Value: w.filler.Bank}, rule.Ternary(w.Features[feature].Bits)},
				Args:  []uint32{model.MaxOf(rule.Piece)},
			})
		}
		name := w.markTable(feature)
		prefix.Prioritise(list, w.filler.Program.Tables[w.filler.Program.TableIndex(name)].Keys)
		w.filler.Add(name, list...)
	}
}

// marksRows writes the entries of a Marks layer, whose one cluster is at the root.
func (w *rowWriter) marksRows() {
	features, thresholds := w.Layers[0].Features, w.markThresholds()
	w.fillMarkTables(thresholds)
	w.Exits(0, 0, func(exit int32) {
		match := w.add(exit)
		for child := exit; child != 0; child = w.Parents[child] {
			parent := w.Tree.Nodes[w.Parents[child]]
			place, _ := slices.BinarySearch(thresholds[parent.Feature], parent.Threshold)
			mark := &match[slices.Index(features, int(parent.Feature))]
			if mark.Aux |= 1 << place; child == parent.Right {
				mark.Value |= 1 << place
			}
		}
		if w.table.Prioritised() {
			w.rows[len(w.rows)-1].Priority = 1 // the rows are disjoint
		}
	})
}
