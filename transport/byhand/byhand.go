// Package byhand writes a program's entries as scripts for the switches' own shells.
//
// A script first empties the classifier's tables, and so is for a switch that
// takes no traffic yet. It holds only numbers and names that Coppice made.
package byhand

import (
	"bytes"
	_ "embed"
	"fmt"
	"math"
	"strconv"

	"coppice/compiler/program"
	"coppice/transport/device"
)

//go:embed install.py
var installer []byte

// BFRTPython returns a script for the bfrt_python shell of a Tofino's SDE.
func BFRTPython(p *program.Program, entries program.Entries) []byte {
	script := append(bytes.Clone(installer), "\n\ninstall(bfrt, {\n"...)
	for i, table := range p.Tables {
		script = fmt.Appendf(script, "    %q: [\n", program.P4Table(table.Name))
		methods := make([]string, len(table.Actions))
		for action, name := range table.Actions {
			if methods[action] = "add_with_" + program.P4Action(name); len(table.Keys) == 0 {
				methods[action] = "set_default_with_" + program.P4Action(name)
			}
		}
		for _, entry := range entries[i] {
			script = append(append(append(script, `        ("`...), methods[entry.Action]...), `",`...)
			script = append(appendPythonArgs(script, &table, entry), "),\n"...)
		}
		script = append(script, "    ],\n"...)
	}
	return append(script, "})\n"...)
}

// appendPythonArgs follows the order of the shell's methods: keys, priority, action data.
func appendPythonArgs(script []byte, table *program.Table, entry program.Entry) []byte {
	add := func(value uint32) { script = append(appendNumber(script, " ", value), ',') }
	for i, key := range table.Keys {
		if add(entry.Match[i].Value); key.Kind != program.Exact {
			add(entry.Match[i].Aux)
		}
	}
	if table.Prioritised() {
		add(uint32(device.InvertPriority(entry.Priority)))
	}
	for _, arg := range entry.Args {
		add(arg)
	}
	return script
}

func appendNumber(script []byte, before string, value uint32) []byte {
	return strconv.AppendUint(append(script, before...), uint64(value), 10)
}

var joiners = map[program.MatchKind]string{program.Ternary: "&&&", program.Range: "->"}

// SwitchCLI returns commands for BMv2's simple_switch_CLI.
func SwitchCLI(p *program.Program, entries program.Entries) (script []byte) {
	for i, table := range p.Tables {
		name := program.P4Table(table.Name)
		command := "table_set_default " + name + " "
		if len(table.Keys) > 0 {
			command, script = "table_add "+name+" ", fmt.Appendf(script, "table_clear %s\n", name)
		}
		for _, entry := range entries[i] {
			script = append(append(script, command...), program.P4Action(table.Actions[entry.Action])...)
			script = append(appendCLIArgs(script, &table, entry), '\n')
		}
	}
	return script
}

func appendCLIArgs(script []byte, table *program.Table, entry program.Entry) []byte {
	for i, key := range table.Keys {
		if script = appendNumber(script, " ", entry.Match[i].Value); key.Kind != program.Exact {
			script = appendNumber(script, joiners[key.Kind], entry.Match[i].Aux)
		}
	}
	if len(table.Keys) > 0 {
		script = append(script, " =>"...)
	}
	for _, arg := range entry.Args {
		script = appendNumber(script, " ", arg)
	}
	if table.Prioritised() { // the smaller wins here, and this is how BMv2 itself turns P4Runtime's round
		script = appendNumber(script, " ", uint32(math.MaxInt32-entry.Priority))
	}
	return script
}
