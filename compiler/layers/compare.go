package layers

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// Tofino can neither compare with action data nor subtract it. But for signed
// values, x <= t is the sign of the saturating sum of x and ^t. A feature that
// fills its word is made signed, in the same order, by flipping its top bit.

func bias(feature model.Feature) uint32 {
	if feature.Bits == model.WordBits(feature.Bits) {
		return 1 << (feature.Bits - 1)
	}
	return 0
}

func addend(feature model.Feature, threshold uint32) uint32 {
	return ^(threshold ^ bias(feature)) & model.MaxOf(model.WordBits(feature.Bits))
}

// declareComparators prepares the features for comparing. It returns the actions
// that start a cluster's comparators, and the keys that read their signs.
func (e *Encoding) declareComparators(b *compiler.Builder) (starts []string, signs []program.Key) {
	if len(e.Mixes) == 0 {
		return nil, nil
	}
	operands := e.declareOperands(b)
	// A slot has the same width in every mix.
	var sums []string
	var thresholds []program.Param
	for slot, feature := range e.Mixes[0] {
		width := model.WordBits(e.Features[feature].Bits)
		sums = append(sums, b.SignedField(e.name(fmt.Sprint("comparator_", slot)), width))
		thresholds = append(thresholds, program.Param{Name: fmt.Sprint("not_threshold_", slot), Bits: width})
		signs = append(signs, program.Key{Field: program.Slice(sums[slot], width-1, 1), Kind: program.Exact})
	}
	for i, mix := range e.Mixes {
		start := e.goTo(fmt.Sprint("compare_", i))
		start.Params, start.Ops = append(start.Params, thresholds...), slices.Grow(start.Ops, len(mix))
		for slot, feature := range mix {
			start.Ops = append(start.Ops, program.Do(program.SatAdd, sums[slot], program.FieldOf(operands[feature]), program.ParamOf(thresholds[slot].Name)))
		}
		starts = append(starts, b.Action(start))
	}
	return starts, signs
}

func (e *Encoding) declareOperands(b *compiler.Builder) map[int]string {
	operands, prepare := map[int]string{}, program.Action{Name: e.name("prepare_operands")}
	for _, index := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Mixes...)))) {
		feature, field := e.Features[index], b.Feature(index)
		width := model.WordBits(feature.Bits)
		if bias(feature) == 0 && b.Program.Width(program.Whole(field)) == width {
			operands[index] = field
			continue
		}
		operands[index] = b.SignedField(e.name("signed_"+field), width)
		op := program.Do(program.Set, operands[index], program.FieldOf(field))
		if bias(feature) != 0 {
			op = program.Do(program.Xor, operands[index], program.FieldOf(field), program.Const(bias(feature)))
		}
		prepare.Ops = append(prepare.Ops, op)
	}
	if len(prepare.Ops) > 0 {
		b.Always(func() { b.Run(prepare) })
	}
	return operands
}

// compareWays gives each cluster of a Compare layer a mix, and counts their entries.
func (w *rowWriter) compareWays() {
	mixer, o := NewMixer(w.Mixes, len(w.Features)), outcome{rowWriter: w}
	for i, root := range w.roots {
		o.tests = w.testsOf(root, w.step)
		mix, _ := mixer.Mix(&o.tests)
		w.setWay(i, mix, o.assignSlots(w.Mixes[mix]))
		w.outcomes += o.tests.Outcomes()
	}
}

// compareRows writes the entries of some clusters of a Compare layer.
func (w *rowWriter) compareRows() {
	o := outcome{rowWriter: w, row: make([]uint32, len(w.Features))}
	for i, root := range w.roots {
		o.root, o.tests = root, w.testsOf(root, w.step)
		o.assignSlots(w.Mixes[w.ways[i].action-verdictAction-1])
		o.enumerate(0)
		w.state++
	}
}

// outcome steps through the sign patterns of one cluster.
type outcome struct {
	*rowWriter
	root  int32
	tests Tests
	// slots holds each test's comparator.
	slots   [MaxSlots]int
	addends [MaxSlots]uint32
	// signs is the pattern, and row holds feature values that give it.
	signs [MaxSlots]program.Match
	row   []uint32
}

// assignSlots gives each test a comparator. The others compare with the largest value, which always holds.
func (o *outcome) assignSlots(mix []int) (addends []uint32) {
	var assigned [MaxSlots]bool
	for slot, feature := range mix {
		threshold := o.Features[feature].Max()
		for i, test := range o.tests.list[:o.tests.count] {
			if int(test>>32) == feature && !assigned[i] {
				assigned[i], o.slots[i], threshold = true, slot, uint32(test)
				break
			}
		}
		o.addends[slot], o.signs[slot].Value = addend(o.Features[feature], threshold), 1
	}
	return o.addends[:len(mix)]
}

func (o *outcome) enumerate(start int) {
	if start == o.tests.count {
		at := o.root
		for int(o.Steps[at]) == o.step {
			node := &o.Tree.Nodes[at]
			if at = node.Right; o.row[node.Feature] <= node.Threshold {
				at = node.Left
			}
		}
		copy(o.add(at), o.signs[:])
		return
	}
	feature, length := o.tests.run(start)
	o.row[feature] = 0
	o.enumerate(start + length)
	for i := start; i < start+length; i++ {
		o.row[feature], o.signs[o.slots[i]].Value = uint32(o.tests.list[i])+1, 0
		o.enumerate(start + length)
	}
	for i := start; i < start+length; i++ {
		o.signs[o.slots[i]].Value = 1
	}
}
