package program

// ListedEntry is an entry under the names that it has in P4.
type ListedEntry struct {
	Table string `json:"table"`
	// Match leaves out wildcards. An exact key has a value, a ternary one a value and a mask, a range its two ends.
	Match    map[string][]uint32 `json:"match,omitempty"`
	Priority int32               `json:"priority,omitempty"`
	Action   string              `json:"action"`
	Args     map[string]uint32   `json:"args,omitempty"`
}

// List spells out an entry of the table with that index.
func (p *Program) List(index int, entry Entry) ListedEntry {
	table := &p.Tables[index]
	action := &p.Actions[p.ActionIndex(table.Actions[entry.Action])]
	listed := ListedEntry{
		Table: P4Table(table.Name), Priority: entry.Priority, Action: P4Action(action.Name),
		Match: map[string][]uint32{}, Args: map[string]uint32{},
	}
	for i, key := range table.Keys {
		switch match := entry.Match[i]; {
		case key.Kind == Exact:
			listed.Match[key.Field.P4Name()] = []uint32{match.Value}
		case key.Kind == Ternary && match.Aux != 0, key.Kind == Range && uint64(match.Aux-match.Value)+1 < 1<<p.Width(key.Field):
			listed.Match[key.Field.P4Name()] = []uint32{match.Value, match.Aux}
		}
	}
	for i, param := range action.Params {
		listed.Args[param.Name] = entry.Args[i]
	}
	return listed
}
