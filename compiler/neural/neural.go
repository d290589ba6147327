// Package neural maps a quantised network onto match-action tables, in two ways
// that both equal model.Network's evaluator bit for bit.
//
// The look-up mapping is for chips that cannot multiply. Each input of a layer
// has a table that gives its share of every sum, several sums to a word. The
// key is the raw feature or the raw sum of the layer before, so the input's
// map, requantisation, clamping, ReLU and bias are all in the entries and take
// no stage. The arithmetic mapping multiplies by weights held as action data.
package neural

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// Part is a model's network under a Mapping.
type Part struct {
	mapping Mapping
	b       *compiler.Builder
	net     *model.Network
	tables  []filledTable
	// pool names the set of fields in which sums are made.
	pool string
	// inRound holds for the round whose layers are being declared.
	inRound []program.Condition
	// tag, if set, is matched by every table that reads sums from another switch.
	tag *tagging
}

// filledTable is a declared table with the means to fill it.
type filledTable struct {
	name string
	// count is the number of rows in one bank.
	count int
	// twin marks bank 1's copy of another table.
	twin bool
	rows func(f *compiler.Filler) []program.Entry
}

// New returns the part that runs the network of the model that it is assembled with.
func New(mapping Mapping) *Part { return &Part{mapping: mapping} }

// Declare implements compiler.Part.
func (p *Part) Declare(b *compiler.Builder) {
	p.b, p.net, p.tables = b, b.Model.Network, nil
	b.Describe(ShapeName, p.mapping)
	switch {
	case p.net.Share != nil:
		p.declareShare()
	case p.mapping.Stream:
		p.declareStream()
	case p.mapping.Rounds() > 1:
		p.declareRounds()
	case p.mapping.Arithmetic:
		p.declareVerdicts(p.declareLayers(0, p.net.Depth(), vector{}))
	default:
		var sums vector
		p.ungated(func() { sums = p.declareLayers(0, p.net.Depth(), vector{}) })
		p.declareVerdicts(sums)
	}
}

// ungated spares steps a gateway each, and the wait for its conditions: what they
// compute for a packet that is not classified is never read.
func (p *Part) ungated(declare func()) {
	p.b.Always(func() { p.b.When(p.inRound, declare) })
}

// declareLayers computes the layers from one up to another, given the sums of the layer before.
func (p *Part) declareLayers(from, to int, sums vector) vector {
	for index := from; index < to; index++ {
		sources, product := p.sources(index, sums), productOf(p.net, index)
		if p.mapping.Arithmetic && index < len(p.net.Layers) {
			sums = p.declareArithmetic(index, sources, product)
		} else {
			sums = p.declareLookup(product, sources, sums)
		}
	}
	return sums
}

// Fill implements compiler.Part.
func (p *Part) Fill(f *compiler.Filler) {
	if c := f.Settings.Confidence; c != 0 && (c < 0.5 || p.net.Cascade == nil) {
		f.Fail(fmt.Errorf("a confidence of %v cannot be set: it is from 0.5 to 1, and only a cascade has one", c))
		return
	}
	for _, table := range p.tables {
		f.Add(table.name, table.rows(f)...)
	}
}

// Entries is the number of rows in one bank, once the part is declared.
func (p *Part) Entries() int {
	total := 0
	for _, table := range p.tables {
		if !table.twin {
			total += table.count
		}
	}
	return total
}

// Within reports whether one bank's rows stay within capacities, given by table name.
func (p *Part) Within(capacity map[string]int) bool {
	return !slices.ContainsFunc(p.tables, func(table filledTable) bool {
		most, limited := capacity[table.name]
		return limited && table.count > most
	})
}

// applyKeyed declares a table that holds both banks. Its size is one bank's, and
// its keys and rows lack the bank.
func (p *Part) applyKeyed(table program.Table, count int, rows func(f *compiler.Filler) []program.Entry) {
	lead := []program.Key{compiler.BankKey()}
	tag := p.tag
	if tag != nil {
		lead = append(lead, tag.key)
	}
	table.Keys, table.Size, table.Banking = append(lead, table.Keys...), 2*table.Size, program.Keyed
	p.b.Apply(table)
	p.tables = append(p.tables, filledTable{table.Name, count, false, func(f *compiler.Filler) []program.Entry {
		entries := rows(f)
		matches := make([]program.Match, 0, len(entries)*len(table.Keys))
		for i := range entries {
			start := len(matches)
			if matches = append(matches, program.Match{Value: f.Bank}); tag != nil {
				matches = append(matches, program.Match{Value: tag.value})
			}
			matches = append(matches, entries[i].Match...)
			entries[i].Match = matches[start:len(matches):len(matches)]
		}
		return entries
	}})
}

// applyInBank declares a table that belongs to one bank.
func (p *Part) applyInBank(bank int, table program.Table, count int, rows func(f *compiler.Filler) []program.Entry) {
	table.Banking = []program.Banking{program.OnlyBank0, program.OnlyBank1}[bank]
	p.b.Apply(table)
	p.tables = append(p.tables, filledTable{table.Name, count, table.Banking == program.OnlyBank1, func(f *compiler.Filler) []program.Entry {
		if int(f.Bank) != bank {
			return nil
		}
		return rows(f)
	}})
}

func (p *Part) run(name string, ops []program.Op, when ...program.Condition) {
	if len(ops) > 0 {
		p.b.Run(program.Action{Name: name, Ops: ops}, when...)
	}
}
