package flow

import (
	"slices"

	"coppice/compiler/program"
	"coppice/model"
)

// FieldOf names the field of a statistic, and its register and table too. Validation has left no user's text in it.
func FieldOf(s model.Statistic) string { return "flow_of_" + s.String() }

func packetsOf(direction model.Direction) model.Statistic {
	return model.Statistic{Of: model.One, Take: model.Sum, Direction: direction}
}

// skipsFirstReply reports whether a statistic must be told of the first backward packet, which has none before it.
func skipsFirstReply(s model.Statistic) bool { return s.Of.Relative() && s.Direction == model.Backward }

// needs lists the statistics from which one is made.
func needs(s model.Statistic, flow *model.Flow) []model.Statistic {
	switch {
	case s.Take == model.Mean && countVaries(s, flow):
		return []model.Statistic{sumOf(s), packetsOf(s.Direction)}
	case s.Take == model.Mean:
		return []model.Statistic{sumOf(s)}
	case skipsFirstReply(s):
		return []model.Statistic{packetsOf(model.Backward)}
	}
	return nil
}

// measured lists a model's statistics and those that they need, each once.
func measured(m *model.Model) (all []model.Statistic) {
	var add func(s model.Statistic)
	add = func(s model.Statistic) {
		if !slices.Contains(all, s) {
			all = append(all, s)
			for _, needed := range needs(s, m.Flow) {
				add(needed)
			}
		}
	}
	for _, feature := range m.Features {
		if feature.Flow != nil {
			add(*feature.Flow)
		}
	}
	return all
}

// The actions of a statistic's table.
const (
	restart = iota
	fold
	read
)

var foldKinds = map[model.Aggregate]program.OpKind{model.Min: program.Min, model.Max: program.Max, model.Sum: program.SatAdd}

// statistic returns the field that holds a statistic of the packets so far.
func (d declarer) statistic(s model.Statistic) string {
	name := FieldOf(s)
	if d.declared(name) {
		return name
	}
	for _, needed := range needs(s, d.flow) {
		d.statistic(needed)
	}
	if s.Take == model.Mean {
		d.declareMean(s)
		return name
	}
	width, value := model.WordBits(s.Bits()), d.quantity(s)
	first, folded := program.Const(s.Initial()), setLow(value)
	if s.Covers(1, false) && !s.Of.Relative() {
		first = value
	}
	if kind, ok := foldKinds[s.Take]; ok {
		folded = update(program.Always, program.Low, kind, low, value)
	}
	accesses := []program.RegisterAccess{
		restart: {Name: name + "_restart", Updates: []program.Update{setLow(first)}, Result: low, ResultIsNew: true},
		fold:    {Name: name + "_fold", Updates: []program.Update{folded}, Result: low, ResultIsNew: true},
		read:    {Name: name + "_read", Result: low},
	}
	d.register(program.Register{Name: name, Bits: width, Accesses: accesses})

	table := program.Table{Name: name, Keys: []program.Key{ternaryKey(Place)}, Size: len(accessRows(s, d.flow))}
	if s.Direction != model.Both {
		table.Keys = append(table.Keys, ternaryKey(d.direction()))
	}
	if skipsFirstReply(s) {
		table.Keys = append(table.Keys, ternaryKey(FieldOf(packetsOf(model.Backward))))
	}
	for _, a := range accesses {
		table.Actions = append(table.Actions, d.Action(access(a.Name, d.Field(name, width))))
	}
	d.Apply(table, hasSlot)
	return name
}

func ternaryKey(field string) program.Key {
	return program.Key{Field: program.Whole(field), Kind: program.Ternary}
}

// accessRows chooses a packet's access by its place, its direction and the count of backward packets.
func accessRows(s model.Statistic, flow *model.Flow) []program.Entry {
	keys := 1
	if s.Direction != model.Both {
		keys += 1 + len(needs(s, flow))
	}
	var rows []program.Entry
	add := func(priority, action int32, matches ...program.Match) {
		rows = append(rows, program.Entry{Match: append(matches, make([]program.Match, keys)...)[:keys], Priority: priority, Action: action})
	}
	var anything, covered program.Match
	if s.Take == model.At {
		covered = equal8(s.Packet)
	}
	add(4, restart, equal8(1))
	add(3, read, equal8(flow.Packets+1))
	if skipsFirstReply(s) {
		add(3, read, anything, anything, equal8(1))
	}
	add(2, fold, covered, equal8(int(sideOf(s.Direction))))
	if s.Take == model.At || s.Direction != model.Both {
		add(1, read)
	}
	return rows
}
