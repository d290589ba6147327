package bfrt

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// layout is what context.json says of where action data lies on the chip. The compiler
// gives no place to a parameter that nothing reads, and the driver then holds zero for it.
type layout struct {
	Tables []layoutTable
}

type layoutTable struct {
	Name    string
	Actions []struct {
		Name              string
		Handle            uint32
		IndirectResources []struct {
			ParameterName string `json:"parameter_name"`
		} `json:"indirect_resources"`
	}
	ActionDataTableRefs []struct{ Name string } `json:"action_data_table_refs"`
	MatchAttributes     struct {
		StageTables []layoutStage `json:"stage_tables"`
	} `json:"match_attributes"`
	// StageTables is set in a table of action data.
	StageTables []struct {
		PackFormat []struct {
			ActionHandle uint32 `json:"action_handle"`
			Entries      []struct {
				Fields []struct {
					FieldName string `json:"field_name"`
				}
			}
		} `json:"pack_format"`
	} `json:"stage_tables"`
}

type layoutStage struct {
	ActionFormat []struct {
		ActionHandle    uint32 `json:"action_handle"`
		ImmediateFields []struct {
			ParamName string `json:"param_name"`
		} `json:"immediate_fields"`
	} `json:"action_format"`
	Indirection *layoutStage `json:"ternary_indirection_stage_table"`
}

func (t layoutTable) localName() string { return device.LocalName(t.Name) }

// placed returns the parameters of a table's action that have a place, or nil if the action is unknown.
func (l *layout) placed(table *layoutTable, actionName string) map[string]bool {
	for _, action := range table.Actions {
		if action.Name != actionName {
			continue
		}
		names := map[string]bool{}
		for _, resource := range action.IndirectResources {
			names[resource.ParameterName] = true
		}
		if stages := table.MatchAttributes.StageTables; len(stages) > 0 {
			stages[0].addImmediate(names, action.Handle)
		}
		for _, ref := range table.ActionDataTableRefs {
			if i := slices.IndexFunc(l.Tables, func(t layoutTable) bool { return t.Name == ref.Name }); i >= 0 {
				l.Tables[i].addPacked(names, action.Handle)
			}
		}
		return names
	}
	return nil
}

func (s *layoutStage) addImmediate(names map[string]bool, handle uint32) {
	if s.Indirection != nil {
		s = s.Indirection
	}
	for _, format := range s.ActionFormat {
		for _, field := range format.ImmediateFields {
			names[field.ParamName] = names[field.ParamName] || format.ActionHandle == handle
		}
	}
}

func (t *layoutTable) addPacked(names map[string]bool, handle uint32) {
	if len(t.StageTables) == 0 {
		return
	}
	for _, format := range t.StageTables[0].PackFormat {
		if format.ActionHandle == handle && len(format.Entries) > 0 {
			for _, field := range format.Entries[0].Fields {
				names[field.FieldName] = true
			}
		}
	}
}

// noteUnused marks the parameters that a pipeline's context.json gives no place.
func (s *schema) noteUnused(contextJSON []byte) error {
	var l layout
	if err := json.Unmarshal(contextJSON, &l); err != nil {
		return fmt.Errorf("context.json: %w", err)
	}
	for i := range s.tables {
		laid := find(l.Tables, program.P4Table(s.program.Tables[i].Name))
		for j := range s.tables[i].actions {
			action := &s.tables[i].actions[j]
			placed := l.placed(&laid, action.Name)
			for k, param := range action.Data {
				if placed != nil && !placed[param.Name] {
					action.unused = append(action.unused, k)
				}
			}
		}
	}
	return nil
}

// Trim implements device.Trimmer.
func (c *Client) Trim(ctx context.Context, entries program.Entries) (program.Entries, error) {
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	if len(entries) != len(schema.tables) {
		return nil, device.ErrProgramChanged
	}
	trimmed := make(program.Entries, len(entries))
	for i, table := range schema.tables {
		trimmed[i] = slices.Clone(entries[i])
		for j, entry := range trimmed[i] {
			if unused := table.actions[entry.Action].unused; len(unused) > 0 {
				trimmed[i][j].Args = slices.Clone(entry.Args)
				for _, param := range unused {
					trimmed[i][j].Args[param] = 0
				}
			}
		}
	}
	return trimmed, nil
}
