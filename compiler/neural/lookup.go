package neural

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/program"
	"coppice/model"
)

const (
	// busWords is how many words of action data a stage can deliver.
	busWords = 32
	// PairBits is the widest level of which a table reads two.
	PairBits = 5
	// mostHeadStart leaves the first stage room for the frame's tables.
	mostHeadStart = 3
)

// lookup is one table of a product.
type lookup struct {
	product
	table   string
	sources []source
	biased  bool
}

// lane is a running total of some of a product's tables.
type lane struct {
	number int
	words  []string
	// other, while set, holds the total for bank 1, and words that for bank 0.
	other []string
	// ready is the number of stages that the total takes.
	ready int
}

// declareLookup adds up a product's tables in parallel lanes, and then the lanes.
// The fields of taken are still to be read.
func (p *Part) declareLookup(pr product, sources []source, taken vector) vector {
	tables := p.lookups(pr, sources)
	lanes := make([]*lane, p.laneCount(pr, len(tables)))
	fields := p.laneFields(pr, taken)
	for i := range lanes {
		lanes[i] = &lane{number: i, words: fields()}
	}
	if p.mapping.HeadStart && sources[0].from == nil {
		early := min(len(lanes), len(tables)-len(lanes), mostHeadStart, (busWords-4)/(2*pr.words()))
		for i, table := range tables[:early] {
			lanes[i].other = fields()
			p.declareEarly(table, lanes[i])
		}
		tables = tables[early:]
	}
	for i, table := range tables {
		p.declareTable(table, lanes[i%len(lanes)])
	}
	return vector{words: p.merge(pr.name, lanes), perWord: pr.perWord(), bits: pr.sumBits}
}

func (p *Part) lookups(pr product, sources []source) []lookup {
	group := 1
	if from := sources[0].from; p.mapping.Pairs && from != nil && from.Bits <= PairBits {
		group = 2
	}
	var tables []lookup
	for part := range slices.Chunk(sources, group) {
		name := fmt.Sprint(p.pool, pr.name, "_input", part[0].input)
		tables = append(tables, lookup{product: pr, table: name, sources: part, biased: len(tables) == 0})
	}
	return tables
}

// laneCount is the fewest lanes that are as fast as the most that are allowed.
func (p *Part) laneCount(pr product, tables int) int {
	best, most := 1, min(p.mapping.Lanes, tables, busWords/pr.words())
	if pr.tied > 0 && p.mapping.Group > 0 {
		// The tournament's own words are in the group too, and the P4 compiler does not lay them over the lanes'.
		most = min(most, (p.mapping.Group-(pr.tied+1)/2)/pr.tied)
	}
	for lanes := 2; lanes <= most; lanes++ {
		if stagesFor(tables, lanes) < stagesFor(tables, best) {
			best = lanes
		}
	}
	if p.mapping.HeadStart && tables > 4 && best < 4 && most >= 4 {
		return 4 // a head start is worth a stage only with a full adder tree
	}
	return best
}

func stagesFor(tables, count int) int {
	lanes := make([]*lane, count)
	for i := range lanes {
		lanes[i] = &lane{ready: (tables + count - 1 - i) / count}
	}
	return pairOff(lanes, func(_, _ *lane) {}).ready
}

// pairOff joins the two lanes that are ready first, until one is left.
func pairOff(lanes []*lane, join func(into, from *lane)) *lane {
	for len(lanes) > 1 {
		slices.SortStableFunc(lanes, func(a, b *lane) int { return a.ready - b.ready })
		lanes[0].ready = lanes[1].ready + 1
		join(lanes[0], lanes[1])
		lanes = slices.Delete(lanes, 1, 2)
	}
	return lanes[0]
}

// merge adds lanes together, one step for all additions of a stage.
func (p *Part) merge(name string, lanes []*lane) []string {
	return p.combine(name+"_merge", program.Add, lanes)
}

func (p *Part) combine(name string, kind program.OpKind, lanes []*lane) []string {
	byStage := map[int][]program.Op{}
	total := pairOff(lanes, func(into, from *lane) {
		for w, word := range into.words {
			byStage[into.ready] = append(byStage[into.ready], program.Do(kind, word, program.FieldOf(word), program.FieldOf(from.words[w])))
		}
	})
	for stage := range total.ready + 1 {
		p.run(fmt.Sprint(p.pool, name, stage), byStage[stage])
	}
	return total.words
}

// laneFields returns a supply of fields for lanes. Layers use the same ones in
// turn, so that a deep network needs no more containers than a shallow one.
func (p *Part) laneFields(pr product, taken vector) func() []string {
	pool, next := p.pool, 0
	// A tournament would tie the shared fields together, and running sums need theirs to start at zero.
	if pr.tied > 0 || pr.windows != nil {
		pool += pr.name + "_"
	}
	name := func(word int) string { return fmt.Sprint(pool, "lane", next, "_word", word) }
	return func() []string {
		if slices.Contains(taken.words, name(0)) {
			next++
		}
		words := make([]string, pr.words())
		for w := range words {
			words[w] = p.b.Field(name(w), wordBits)
		}
		next++
		return words
	}
}

// addAction makes words the sum of action data and other words or, with none, the data alone.
func (p *Part) addAction(name string, words, onto []string) string {
	action := program.Action{Name: name}
	for w, word := range words {
		param := fmt.Sprint("terms", w)
		action.Params = append(action.Params, program.Param{Name: param, Bits: wordBits})
		if onto == nil {
			action.Ops = append(action.Ops, program.Do(program.Set, word, program.ParamOf(param)))
		} else {
			action.Ops = append(action.Ops, program.Do(program.Add, word, program.FieldOf(onto[w]), program.ParamOf(param)))
		}
	}
	return p.b.Action(action)
}

func (p *Part) declareEarly(t lookup, l *lane) {
	for bank, words := range [][]string{l.words, l.other} {
		table, count := t.shape()
		table.Name = fmt.Sprint(t.table, "_bank", bank)
		table.Actions = []string{p.addAction(table.Name+"_load", words, nil)}
		p.applyInBank(bank, table, count, func(f *compiler.Filler) []program.Entry { return t.rows(f, 0) })
	}
}

func (p *Part) declareTable(t lookup, l *lane) {
	table, count := t.shape()
	var onto []string
	if l.ready > 0 || l.other != nil {
		onto = l.words
	}
	table.Actions = []string{p.addAction(t.table+"_add", l.words, onto)}
	if l.other != nil {
		table.Actions = append(table.Actions, p.addAction(t.table+"_add_bank1", l.words, l.other))
	}
	if p.tag != nil {
		table.Default = p.missAction(l.number)
	}
	l.other = nil
	l.ready++
	p.applyKeyed(table, count, func(f *compiler.Filler) []program.Entry {
		return t.rows(f, int32(f.Bank)%int32(len(table.Actions)))
	})
}

// shape gives the table for one bank, without actions, and the number of its rows.
func (t lookup) shape() (program.Table, int) {
	table, count := program.Table{Name: t.table, Size: 1}, 1
	if t.windows != nil {
		table.Keys = []program.Key{{Field: program.Whole(flow.Place), Kind: program.Ternary}}
		table.Size, count = t.windows.count, t.windows.count
	}
	for _, s := range t.sources {
		table.Keys = append(table.Keys, program.Key{Field: s.key, Kind: program.Ternary})
		table.Size, count = table.Size*s.room, count*len(s.patterns)
	}
	return table, count
}

func (t lookup) rows(f *compiler.Filler, action int32) []program.Entry {
	start := program.Entry{Priority: 1, Action: action, Args: make([]uint32, t.words())}
	if t.biased {
		start.Args = t.packBias(f)
	}
	if t.windows == nil {
		return t.combinations(start, 0)
	}
	var rows []program.Entry
	for window := range t.windows.count {
		start.Match = []program.Match{atPlace(t.windows.first + window)}
		rows = append(rows, t.combinations(start, window*t.windows.inputs)...)
		start.Args = make([]uint32, t.words())
	}
	return rows
}

// combinations extends a row by every combination of the sources' patterns, and adds the terms of their levels.
func (t lookup) combinations(start program.Entry, firstInput int) []program.Entry {
	rows := []program.Entry{start}
	for _, s := range t.sources {
		var terms [1 << model.MaxLevelBits][]uint32
		longer := make([]program.Entry, 0, len(rows)*len(s.patterns))
		for _, row := range rows {
			for _, pattern := range s.patterns {
				if terms[pattern.level] == nil {
					terms[pattern.level] = t.packTerms(firstInput+s.input, pattern.level)
				}
				longer = append(longer, extend(row, pattern, terms[pattern.level]))
			}
		}
		rows = longer
	}
	return rows
}

func extend(row program.Entry, pattern pattern, terms []uint32) program.Entry {
	row.Match, row.Args = append(slices.Clip(row.Match), pattern.match), slices.Clone(row.Args)
	for w, term := range terms {
		row.Args[w] += term
	}
	if !pattern.rest {
		row.Priority++
	}
	return row
}
