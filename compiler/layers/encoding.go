package layers

import (
	"fmt"

	"coppice/compiler"
	"coppice/compiler/program"
)

// Encoding is a Placement as a part of a program.
type Encoding struct {
	*Placement
	// Prefix starts each of the encoding's names, and names its Shape in the program.
	Prefix string
}

// The state numbers the packet's cluster within the next table, from one. It is
// zero before the first step and after the verdict.
func (e *Encoding) state() string { return e.name("state") }

func (e *Encoding) name(suffix string) string { return e.Prefix + "_" + suffix }

// TableName names a layer's table.
func (e *Encoding) TableName(layer int) string { return e.name(fmt.Sprint("layer_", layer)) }

// hasState reports whether a layer's table has more clusters than the root's.
func (s Shape) hasState(layer int) bool { return layer > 0 || s.Rounds > 1 }

// A table's first action is the verdict. The others lead to the next step: one
// for each mix if that compares, and otherwise just one.
const verdictAction = 0

func (e *Encoding) goTo(name string) program.Action {
	return program.Action{
		Name:   e.name(name),
		Params: []program.Param{{Name: "next", Bits: stateBits}},
		Ops:    []program.Op{program.Do(program.Set, e.state(), program.ParamOf("next"))},
	}
}

// Declare implements compiler.Part. It reads only the Shape and the Features.
func (e *Encoding) Declare(b *compiler.Builder) {
	b.Describe(e.Prefix, e.Shape)
	stateful := e.hasState(len(e.Layers) - 1)
	if stateful {
		b.Field(e.state(), stateBits)
	}
	starts, signs := e.declareComparators(b)
	for i, layer := range e.Layers {
		table := program.Table{Name: e.TableName(i), Keys: []program.Key{compiler.BankKey()}, Size: layer.Size, Banking: program.Keyed}
		if e.hasState(i) {
			table.Keys = append(table.Keys, compiler.ExactKey(e.state()))
		}
		switch layer.Kind {
		case Direct:
			table.Keys = append(table.Keys, layer.directKeys(b)...)
		case Marks:
			table.Keys = append(table.Keys, e.declareMarks(b, layer)...)
		case Compare:
			table.Keys = append(table.Keys, signs...)
		}
		if len(layer.Ranged) > 0 {
			table.RangeEntries = table.Size
		}
		verdict := b.Verdict(0, table.Name)
		if stateful {
			verdict.Ops = append(verdict.Ops, program.Do(program.Set, e.state(), program.Const(0)))
		}
		table.Actions = append([]string{b.Action(verdict)}, e.declareOnward(b, i, starts)...)
		b.Apply(table)
	}
}

func (e *Encoding) declareOnward(b *compiler.Builder, layer int, starts []string) []string {
	switch last := layer == len(e.Layers)-1; {
	case last && e.Rounds == 1:
		return nil
	case last:
		b.Loop(e.Rounds, e.state())
		again := e.goTo("go_round_again")
		again.Ops = append(again.Ops, program.Do(program.Set, program.Again, program.Const(1)))
		return []string{b.Action(again)}
	case e.Layers[layer+1].Kind == Compare:
		return starts
	}
	return []string{b.Action(e.goTo("descend"))}
}
