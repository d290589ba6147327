package flow

import (
	"fmt"
	"iter"
	"math/bits"

	"coppice/compiler"
	"coppice/compiler/prefix"
	"coppice/compiler/program"
	"coppice/model"
)

func sumOf(mean model.Statistic) model.Statistic {
	mean.Take = model.Sum
	return mean
}

// countVaries reports whether the model may read a mean of fewer packets than are measured.
func countVaries(mean model.Statistic, flow *model.Flow) bool {
	return mean.Direction != model.Both || flow.Earliest() < flow.Packets
}

// divisors yields each count of packets that a mean may be over, and what its sum is then divided by.
func divisors(mean model.Statistic, flow *model.Flow) iter.Seq2[int, int] {
	return func(yield func(packets, divisor int) bool) {
		for packets := flow.Packets; packets == flow.Packets || packets > 0 && countVaries(mean, flow); packets-- {
			divisor := packets
			if mean.Of.Relative() {
				divisor--
			}
			if divisor > 0 && !yield(packets, divisor) {
				return
			}
		}
	}
}

// leadingBits yields the spans of sums that model.MeanOf does not tell apart.
func leadingBits(width int) iter.Seq[prefix.Span] {
	return func(yield func(prefix.Span) bool) {
		for sum := uint64(0); sum < 1<<width; {
			size := uint64(1) << max(bits.Len64(sum)-model.MeanPrecision, 0)
			if !yield(prefix.Span{Low: uint32(sum), High: uint32(sum + size - 1)}) {
				return
			}
			sum += size
		}
	}
}

// declareMean makes a table whose first action looks the mean up, and whose others shift the sum by 0, 1, 2 bits and so on.
func (d declarer) declareMean(mean model.Statistic) {
	name, sum, width := FieldOf(mean), FieldOf(sumOf(mean)), mean.Bits()
	d.Field(name, width)
	table := program.Table{Name: name, Keys: []program.Key{ternaryKey(sum)}}
	if countVaries(mean, d.flow) {
		table.Keys = append(table.Keys, ternaryKey(FieldOf(packetsOf(mean.Direction))))
	}
	table.Actions = []string{d.Action(program.Action{
		Name: name + "_is", Params: []program.Param{{Name: "quotient", Bits: width}},
		Ops: []program.Op{program.Do(program.Set, name, program.ParamOf("quotient"))},
	})}
	for shift := range bits.Len(uint(d.flow.Packets)) {
		op := program.Do(program.ShiftRight, name, program.FieldOf(sum), program.Const(uint32(shift)))
		if shift == 0 {
			op = program.Do(program.Set, name, program.FieldOf(sum))
		}
		table.Actions = append(table.Actions, d.Action(program.Action{Name: fmt.Sprint(name, "_over_", 1<<shift), Ops: []program.Op{op}}))
	}
	const half = 1 << (model.MeanPrecision - 1)
	for _, divisor := range divisors(mean, d.flow) {
		if table.Size++; bits.OnesCount(uint(divisor)) > 1 {
			table.Size += half*(width-model.MeanPrecision+2) - 1
		}
	}
	table.Size = max(table.Size, 1)
	d.Apply(table)
}

func fillMean(f *compiler.Filler, mean model.Statistic) {
	for packets, divisor := range divisors(mean, f.Model.Flow) {
		add := func(sum program.Match, action int, args ...uint32) {
			match := []program.Match{sum}
			if countVaries(mean, f.Model.Flow) {
				match = append(match, equal8(packets))
			}
			f.Add(FieldOf(mean), program.Entry{Match: match, Priority: 1, Action: int32(action), Args: args})
		}
		if bits.OnesCount(uint(divisor)) == 1 {
			add(program.Match{}, bits.Len(uint(divisor)))
			continue
		}
		for span := range leadingBits(mean.Bits()) {
			add(span.Ternary(mean.Bits()), 0, model.MeanOf(span.Low, divisor))
		}
	}
}
