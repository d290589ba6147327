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

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// ShapeName is the name under which a program holds its Mapping.
const ShapeName = "network"

// Mapping holds the choices that, with a network's widths, decide a program's shape.
type Mapping struct {
	Arithmetic bool `json:"arithmetic,omitempty"`
	// Lanes is the most inputs of a layer that are worked on at once.
	Lanes int `json:"lanes"`
	// Pairs lets one table read two levels, where they are narrow enough.
	Pairs bool `json:"pairs,omitempty"`
	// HeadStart looks up some features for both banks in the stage that finds the live one.
	HeadStart bool `json:"head_start,omitempty"`
	// Cuts lists the layers that begin another round.
	Cuts []int `json:"cuts,omitempty"`
	// InputRows is the most entries that one feature's map may take.
	InputRows int `json:"input_rows"`
}

// Rounds is the number of passes that every classified packet takes.
func (m Mapping) Rounds() int { return len(m.Cuts) + 1 }

// Name describes the mapping in a few words.
func (m Mapping) Name() string {
	if m.Arithmetic {
		return "arithmetic"
	}
	name := fmt.Sprintf("look-up/%d", m.Lanes)
	if m.Pairs {
		name += "+pairs"
	}
	if m.HeadStart {
		name += "+head-start"
	}
	return name
}

// Part is a model's network under a Mapping.
type Part struct {
	mapping Mapping
	b       *compiler.Builder
	net     *model.Network
	tables  []filledTable
	// pool names the set of fields in which sums are made.
	pool string
	// tag, if set, is matched by every table that reads sums from another switch.
	tag *tagging
}

// filledTable is a declared table with the means to fill it.
type filledTable struct {
	name string
	// count is the number of rows in one bank.
	count int
	rows  func(f *compiler.Filler) []program.Entry
}

// New returns the part that runs the network of the model that it is assembled with.
func New(mapping Mapping) *Part { return &Part{mapping: mapping} }

// Declare implements compiler.Part.
func (p *Part) Declare(b *compiler.Builder) {
	p.b, p.net, p.tables = b, b.Model.Network, nil
	b.Describe(ShapeName, p.mapping)
	if p.mapping.Rounds() > 1 {
		p.declareRounds()
		return
	}
	var sums vector
	p.ungated(func() { sums = p.declareLayers(0, Depth(p.net), vector{}) })
	p.declareVerdicts(sums)
}

// ungated spares the tables a gateway each: what they compute for a packet that is
// not classified is never read. A flow's later packets are many, so they do skip it.
func (p *Part) ungated(declare func()) {
	if p.mapping.Arithmetic || p.b.Model.Flow != nil {
		declare()
	} else {
		p.b.Always(declare)
	}
}

// Depth is the number of layers that a switch computes; a novelty network's distances are one more.
func Depth(n *model.Network) int {
	if n.Novelty != nil {
		return len(n.Layers) + 1
	}
	return len(n.Layers)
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

// Rows gives the entries of one bank by table name, once the part is declared.
func (p *Part) Rows() map[string]int {
	rows := map[string]int{}
	for _, table := range p.tables {
		rows[table.name] = table.count
	}
	return rows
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
	p.tables = append(p.tables, filledTable{table.Name, count, func(f *compiler.Filler) []program.Entry {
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

func (p *Part) run(name string, ops []program.Op) {
	if len(ops) > 0 {
		p.b.Run(program.Action{Name: name, Ops: ops})
	}
}

// tagging is the key by which entries answer only to their own model's sums.
type tagging struct {
	key   program.Key
	value uint32
}
