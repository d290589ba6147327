package neural

import (
	"fmt"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// declareArithmetic computes a layer by multiplying, with a sum to a word.
func (p *Part) declareArithmetic(index int, sources []source, pr product) vector {
	layer, levels := &p.net.Layers[index], p.declareLevels(pr.name, sources)
	totals := p.signedFields(pr.name+"_total", layer.Positions(len(sources))*len(layer.Neurons))
	terms := p.signedFields("term", len(totals))
	// Each pass multiplies one weight of every neuron by its level.
	for at := range layer.Window() {
		name := fmt.Sprint(pr.name, "_weight", at)
		multiply := program.Action{Name: name + "_multiply", Params: params("weight", len(layer.Neurons))}
		for k, term := range terms {
			level := levels[k/len(layer.Neurons)*layer.Stride+at]
			multiply.Ops = append(multiply.Ops, program.Do(program.Mul, term, program.FieldOf(level), program.ParamOf(multiply.Params[k%len(layer.Neurons)].Name)))
		}
		p.applyConstants(name, multiply, func(_ *compiler.Filler, j int) int32 {
			return layer.Neurons[j].Weights[at] * layer.Neurons[j].Multiplier
		})
		p.run(name+"_round", eachWith(program.Add, terms, 1<<(model.FractionBits-1)))
		p.run(name+"_scale", eachWith(program.ShiftRight, terms, model.FractionBits))
		var add []program.Op
		for k, total := range totals {
			add = append(add, program.Do(program.Add, total, program.FieldOf(total), program.FieldOf(terms[k])))
		}
		p.run(name+"_add", add)
	}
	return p.declareSums(pr, totals)
}

// declareLevels maps features by table, and requantises sums by shifting and clamping.
func (p *Part) declareLevels(name string, sources []source) []string {
	levels, from := p.signedFields(name+"_level", len(sources)), sources[0].from
	if from == nil {
		for i, s := range sources {
			identity := product{sums: plainSums(1), sumBits: wordBits, term: func(_, _ int, level int32) int32 { return level }}
			p.declareTable(lookup{product: identity, table: fmt.Sprint(name, "_input", i), sources: []source{s}}, &lane{words: levels[i : i+1]})
		}
		return levels
	}
	var load []program.Op
	for i, s := range sources {
		load = append(load, program.Do(program.Set, levels[i], program.Operand{Field: s.key}))
	}
	p.run(name+"_load", load)
	p.run(name+"_centre", eachWith(program.Sub, levels, 1<<(from.SumBits-1)))
	p.run(name+"_shift", eachWith(program.ShiftRight, levels, uint32(from.Shift)))
	p.run(name+"_relu", eachWith(program.Max, levels, 0))
	p.run(name+"_clamp", eachWith(program.Min, levels, uint32(from.Top())))
	return levels
}

// declareSums turns the neurons' totals into a product's sums, biases included.
func (p *Part) declareSums(pr product, totals []string) vector {
	words := make([]string, len(pr.sums))
	bias := program.Action{Name: pr.name + "_add_bias", Params: params("bias", len(words))}
	var take, lift []program.Op
	for k, s := range pr.sums {
		words[k] = p.b.Field(fmt.Sprint(pr.name, "_sum", k), wordBits)
		word := program.FieldOf(words[k])
		if s.minus != none {
			take = append(take, program.Do(program.Sub, words[k], program.FieldOf(totals[s.plus]), program.FieldOf(totals[s.minus])))
		} else if s.plus != none {
			take = append(take, program.Do(program.Set, words[k], program.FieldOf(totals[s.plus])))
		}
		lift = append(lift, program.Do(program.ShiftLeft, words[k], word, program.Const(uint32(wordBits-pr.sumBits+s.shift))))
		bias.Ops = append(bias.Ops, program.Do(program.Add, words[k], word, program.ParamOf(bias.Params[k].Name)))
	}
	p.run(pr.name+"_take", take)
	p.run(pr.name+"_lift", lift)
	p.applyConstants(pr.name+"_bias", bias, func(f *compiler.Filler, k int) int32 {
		return (pr.sums[k].of(pr.bias) + pr.sums[k].constant(f, pr.sumBits)) << (wordBits - pr.sumBits)
	})
	return vector{words: words, perWord: 1, bits: pr.sumBits}
}

// applyConstants declares a table with one entry a bank, which holds an action's data.
func (p *Part) applyConstants(name string, action program.Action, value func(f *compiler.Filler, param int) int32) {
	p.applyKeyed(program.Table{Name: name, Actions: []string{p.b.Action(action)}, Size: 1}, 1, func(f *compiler.Filler) []program.Entry {
		args := make([]uint32, len(action.Params))
		for i := range args {
			args[i] = uint32(value(f, i))
		}
		return []program.Entry{{Args: args}}
	})
}

func (p *Part) signedFields(name string, count int) []string {
	fields := make([]string, count)
	for i := range fields {
		fields[i] = p.b.SignedField(fmt.Sprint(name, i), wordBits)
	}
	return fields
}

func params(name string, count int) []program.Param {
	list := make([]program.Param, count)
	for i := range list {
		list[i] = program.Param{Name: fmt.Sprint(name, i), Bits: wordBits}
	}
	return list
}

// eachWith applies an operation and a constant to every field.
func eachWith(kind program.OpKind, fields []string, constant uint32) []program.Op {
	ops := make([]program.Op, len(fields))
	for i, field := range fields {
		ops[i] = program.Do(kind, field, program.FieldOf(field), program.Const(constant))
	}
	return ops
}
