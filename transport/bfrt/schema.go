package bfrt

import (
	"fmt"
	"slices"
	"strings"

	"coppice/compiler/program"
)

// schema ties a Program to the ids that one bfrt.json gives it.
type schema struct {
	program *program.Program
	// name is the driver's name for the whole P4 program.
	name string
	// tables and counters are in the program's order.
	tables   []table
	counters []counter
	digest   learnInfo
}

type table struct {
	id   uint32
	size int
	keys []fieldInfo
	// priorityID is the key field that holds the priority, or zero.
	priorityID uint32
	actions    []actionInfo
}

type counter struct {
	id, packetsID uint32
}

func (s *schema) params(table, action int) int { return len(s.tables[table].actions[action].Data) }

func bind(p *program.Program, name string, declared *info) (*schema, error) {
	s := &schema{program: p, name: name, digest: find(declared.LearnFilters, program.P4DigestInstance)}
	for i := range p.Tables {
		bound, err := bindTable(p, &p.Tables[i], find(declared.Tables, program.P4Table(p.Tables[i].Name)))
		if err != nil {
			return nil, fmt.Errorf("bfrt.json does not match the program: table %s: %w", p.Tables[i].Name, err)
		}
		s.tables = append(s.tables, bound)
	}
	for _, wanted := range p.Counters {
		found := find(declared.Tables, program.P4Counter(wanted.Name))
		bound := counter{found.ID, found.dataID("$COUNTER_SPEC_PKTS")}
		if found.Size < wanted.Size || bound.packetsID == 0 {
			return nil, fmt.Errorf("bfrt.json does not match the program: counter %s is missing or too small", wanted.Name)
		}
		s.counters = append(s.counters, bound)
	}
	if len(s.digest.Fields) != len(p.Digest) {
		s.digest = learnInfo{} // the host has no hook for it
	}
	return s, nil
}

func bindTable(p *program.Program, wanted *program.Table, declared tableInfo) (table, error) {
	bound := table{id: declared.ID, size: declared.Size, priorityID: find(declared.Key, "$MATCH_PRIORITY").ID}
	bound.keys = slices.DeleteFunc(slices.Clone(declared.Key), func(key fieldInfo) bool { return key.ID == bound.priorityID })
	sameKeys := slices.EqualFunc(wanted.Keys, bound.keys, func(key program.Key, field fieldInfo) bool {
		return strings.EqualFold(string(key.Kind), field.MatchType) && p.Width(key.Field) == field.Type.Width
	})
	if bound.id == 0 || !sameKeys || wanted.Prioritised() != (bound.priorityID != 0) {
		return bound, fmt.Errorf("it is missing, or has other keys than the %d wanted", len(wanted.Keys))
	}
	for _, name := range wanted.Actions {
		action := find(declared.ActionSpecs, program.P4Action(name))
		sameParams := slices.EqualFunc(p.Actions[p.ActionIndex(name)].Params, action.Data, func(param program.Param, field fieldInfo) bool {
			return param.Name == field.Name && param.Bits == field.Type.Width
		})
		if action.ID == 0 || !sameParams {
			return bound, fmt.Errorf("action %s is missing or has other parameters", name)
		}
		bound.actions = append(bound.actions, action)
	}
	return bound, nil
}
