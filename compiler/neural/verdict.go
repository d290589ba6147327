package neural

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// mostCompared is the most classes whose every pair gets a difference. That costs
// no stage, but grows with the square; more classes play a tournament.
const mostCompared = 4

// readout is what the last layer must give for the verdict tables to decide.
type readout struct {
	sums  []sum
	heads []head
	// guards lists a sum for each class, which is not negative if the class is
	// confident (in a cascade) or within its radius (for novelty).
	guards []int
}

// head is the sums that find the largest of a task's scores, from first on: the
// difference of each pair of classes or, for a tournament, the scores themselves
// with their classes in the low bits.
type head struct{ classes, first int }

func (h head) tournament() bool { return h.classes > mostCompared }

// tiedWords is the size of the largest tournament.
func (r readout) tiedWords() (most int) {
	for _, h := range r.heads {
		if h.tournament() {
			most = max(most, (h.classes+1)/2)
		}
	}
	return most
}

func readoutOf(n *model.Network) readout {
	var r readout
	switch {
	case n.Novelty != nil:
		r.addHead(0, len(n.Novelty.Centroids))
		for class, centroid := range n.Novelty.Centroids {
			r.addGuard(sum{plus: class, minus: none, offset: centroid.Radius})
		}
	case n.Cascade != nil:
		r.addHead(n.Heads[0], n.Heads[0])
		for class := range n.Heads[0] {
			r.addGuard(sum{plus: class, minus: none, cut: func(f *compiler.Filler) int32 { return cascadeFor(n, f).Cut(class) }})
		}
	default:
		first := 0
		for _, classes := range n.Heads {
			r.addHead(first, classes)
			first += classes
		}
	}
	return r
}

func cascadeFor(n *model.Network, f *compiler.Filler) *model.Cascade {
	if f.Settings.Confidence == 0 {
		return n.Cascade
	}
	return n.WithThreshold(f.Settings.Confidence).Cascade
}

func (r *readout) addGuard(s sum) {
	r.guards, r.sums = append(r.guards, len(r.sums)), append(r.sums, s)
}

func (r *readout) addHead(first, classes int) {
	h := head{classes: classes}
	if !h.tournament() {
		r.heads = append(r.heads, head{classes, len(r.sums)})
		for a := range classes {
			for b := a + 1; b < classes; b++ {
				r.sums = append(r.sums, sum{plus: first + a, minus: first + b})
			}
		}
		if len(r.sums) == 0 {
			r.sums = append(r.sums, sum{plus: none, minus: none}) // a layer needs a sum, even for one class
		}
		return
	}
	r.alignToWord()
	r.heads = append(r.heads, head{classes, len(r.sums)})
	for class := range classes {
		r.sums = append(r.sums, sum{plus: first + class, minus: none, shift: model.ClassBits(classes), offset: h.mark(class)})
	}
	r.alignToWord()
}

// mark is a class's low bits in a tournament. Earlier classes have larger ones, to win ties.
func (h head) mark(class int) int32 { return 1<<model.ClassBits(h.classes) - 1 - int32(class) }

// alignToWord keeps a tournament, which overwrites its words, off other sums.
func (r *readout) alignToWord() {
	if len(r.sums)%2 == 1 {
		r.sums = append(r.sums, sum{plus: none, minus: none})
	}
}

// choice is a verdict table's row, before it is known what else the table matches.
type choice struct {
	match []program.Match
	class int
}

var (
	isClear = program.Match{Aux: 1}
	isSet   = program.Match{Value: 1, Aux: 1}
)

// winner gives the keys that tell a head's best class, and a row for each class.
func (p *Part) winner(task int, h head, sums vector) (keys []program.Ref, choices []choice) {
	if h.tournament() {
		bits := model.ClassBits(h.classes)
		for class := range h.classes {
			choices = append(choices, choice{[]program.Match{{Value: uint32(h.mark(class)), Aux: model.MaxOf(bits)}}, class})
		}
		return []program.Ref{program.Slice(p.playOff(task, h, sums), wordBits-sums.bits, bits)}, choices
	}
	for class := range h.classes {
		choices = append(choices, choice{make([]program.Match, h.classes*(h.classes-1)/2), class})
	}
	for a := range h.classes {
		for b := a + 1; b < h.classes; b++ {
			choices[a].match[len(keys)], choices[b].match[len(keys)] = isSet, isClear
			keys = append(keys, sums.sign(h.first+len(keys)))
		}
	}
	return keys, choices
}

// decision is a verdict table: ranks of rows, each rank giving way to the next.
type decision struct {
	keys  []program.Ref
	ranks [][]choice
	// otherwise names the action for when no row matches, if that can be.
	otherwise string
}

// widen adds keys that the present rows ignore.
func (d *decision) widen(keys ...program.Ref) {
	d.keys = append(d.keys, keys...)
	for _, rank := range d.ranks {
		for i := range rank {
			rank[i].match = append(rank[i].match, make([]program.Match, len(keys))...)
		}
	}
}

// guarded is the row for when no guard holds but that of one class, which may be none.
func (d *decision) guarded(guards, holding, class int) choice {
	match := slices.Concat(make([]program.Match, len(d.keys)-guards), slices.Repeat([]program.Match{isClear}, guards))
	if holding != none {
		match[len(d.keys)-guards+holding] = isSet
	}
	return choice{match, class}
}

func (p *Part) decide(task int, sums vector) *decision {
	r := readoutOf(p.net)
	keys, choices := p.winner(task, r.heads[task], sums)
	d := &decision{keys: keys, ranks: [][]choice{choices}}
	var overriding []choice
	for _, guard := range r.guards {
		d.widen(sums.sign(guard))
	}
	if p.net.Novelty != nil {
		overriding = []choice{d.guarded(len(r.guards), none, len(r.guards))}
	}
	if p.net.Cascade != nil {
		for class := range r.guards {
			overriding = append(overriding, d.guarded(len(r.guards), class, class))
		}
	}
	if overriding != nil {
		d.ranks = append(d.ranks, overriding)
	}
	p.awaitLastPacket(d)
	return d
}

func (p *Part) declareVerdicts(sums vector) {
	for task := range p.net.Heads {
		p.declareVerdict(fmt.Sprint(p.pool, "task", task), task, p.decide(task, sums))
	}
}

// declareVerdict applies a decision. The class, plus one, also goes into the fields of copies.
func (p *Part) declareVerdict(name string, task int, d *decision, copies ...string) {
	action := p.b.Verdict(task, name)
	for _, field := range copies {
		action.Ops = append(action.Ops, program.Do(program.Set, field, program.ParamOf(action.Params[0].Name)))
	}
	count := len(slices.Concat(d.ranks...))
	table := program.Table{Name: name, Actions: []string{p.b.Action(action)}, Default: d.otherwise, Size: count}
	for _, key := range d.keys {
		table.Keys = append(table.Keys, program.Key{Field: key, Kind: program.Ternary})
	}
	p.applyKeyed(table, count, func(f *compiler.Filler) (rows []program.Entry) {
		for rank, choices := range d.ranks {
			for _, c := range choices {
				priority := int32(rank+1) * int32(min(len(d.keys), 1))
				rows = append(rows, program.Entry{Match: c.match, Priority: priority, Args: f.Verdict(task, c.class)})
			}
		}
		return rows
	})
}
