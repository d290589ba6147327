package device

import (
	"fmt"
	"strings"

	"coppice/compiler/program"
)

// LocalName is an object's name without the controls that the host program put around it.
func LocalName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// Check refuses a write that cannot be expressed in the program at all. The device judges the values.
func (w *Write) Check(p *program.Program, params func(table, action int) int) error {
	if w.Table < 0 || w.Table >= len(p.Tables) || w.Change > Delete {
		return fmt.Errorf("the program has no table %d, or there is no change %d", w.Table, w.Change)
	}
	table, action := &p.Tables[w.Table], int(w.Entry.Action)
	switch {
	case len(w.Entry.Match) != len(table.Keys):
		return fmt.Errorf("table %s has %d keys, not %d", table.Name, len(table.Keys), len(w.Entry.Match))
	case w.Change == Delete:
	case action < 0 || action >= len(table.Actions):
		return fmt.Errorf("table %s has no action %d", table.Name, action)
	case len(w.Entry.Args) != params(w.Table, action):
		return fmt.Errorf("action %s does not take %d arguments", table.Actions[action], len(w.Entry.Args))
	}
	return nil
}

// Selection returns the tables that a call to Read names: those given, or all.
func Selection(p *program.Program, tables []int) ([]int, error) {
	chosen := make([]bool, len(p.Tables))
	for _, table := range tables {
		if table < 0 || table >= len(chosen) {
			return nil, fmt.Errorf("the program has no table %d", table)
		}
		chosen[table] = true
	}
	var selection []int
	for table := range chosen {
		if chosen[table] || len(tables) == 0 {
			selection = append(selection, table)
		}
	}
	return selection, nil
}
