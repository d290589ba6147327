package templates

import (
	"coppice/compiler/program"
	"coppice/model"
)

// Placeholder is a classifier that costs next to nothing, for measuring a host.
// Its verdict is unknown to the P4 compiler, which so keeps the host's code for every policy.
func Placeholder() *program.Program {
	verdict := program.Action{Name: "give_verdict"}
	p := &program.Program{
		Packets: model.AllIP,
		Tables:  []program.Table{{Name: "placeholder", Actions: []string{verdict.Name}, Size: 1}},
		Steps:   []program.Step{{Table: "placeholder"}},
	}
	for _, field := range contractFields {
		if p.Fields = append(p.Fields, field); !field.FromHost() {
			verdict.Params = append(verdict.Params, program.Param{Name: field.Name, Bits: field.Bits})
			verdict.Ops = append(verdict.Ops, program.Do(program.Set, field.Name, program.ParamOf(field.Name)))
		}
	}
	p.Actions = []program.Action{verdict}
	return p
}
