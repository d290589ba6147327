package program_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"coppice/compiler/program"
	"coppice/compiler/program/programtest"
)

func TestValidateNamesTheFault(t *testing.T) {
	type change = func(p *program.Program)
	addOp := func(op program.Op) change {
		return func(p *program.Program) { p.Actions[0].Ops = append(p.Actions[0].Ops, op) }
	}
	for want, spoil := range map[string]change{
		"is not a name":         func(p *program.Program) { p.Tables[0].Name = "t; } table x {" },
		"reserved in P4":        func(p *program.Program) { p.Actions[0].Params[0].Name = "table" },
		"declared twice":        func(p *program.Program) { p.Fields = append(p.Fields, p.Fields[0]) },
		"and its source 16":     func(p *program.Program) { p.Fields[0].Bits = 32 },
		"the host expects 8":    func(p *program.Program) { p.Fields[p.FieldIndex(program.Policy)].Bits = 2 },
		"no 4 bits from bit 14": func(p *program.Program) { p.Tables[0].Keys[0].Field = program.Slice("node", 14, 4) },
		"size 0":                func(p *program.Program) { p.Tables[0].Size = 0 },
		"is applied twice":      func(p *program.Program) { p.Steps[1] = p.Steps[0] },
		"is never applied":      func(p *program.Program) { p.Steps = p.Steps[1:] },
		"rising stages":         func(p *program.Program) { p.Steps[0].Pins = []program.Pin{{Stage: 2, Rows: 512}, {Stage: 2}} },
		"has parameters":        func(p *program.Program) { p.Tables[0].Default = "descend" },
		"both count in":         func(p *program.Program) { p.Tables[1].Actions = p.Tables[0].Actions },
		"stands between":        func(p *program.Program) { p.Steps[1].Host = true },
		"does not fit in 1":     func(p *program.Program) { p.Steps[0].When = []program.Condition{program.Is(program.Valid, 2)} },
		"comes from the host":   func(p *program.Program) { p.Loop.Keep = []string{"ttl"} },
		"is written twice":      addOp(program.Do(program.Set, "node", program.Const(1))),
		"reads field node":      addOp(program.Do(program.Set, program.PolicyArg, program.FieldOf("node"))),
		"is read-only":          addOp(program.Do(program.Set, "ttl", program.Const(1))),
		"has 8 bits":            addOp(program.Do(program.Add, program.PolicyArg, program.FieldOf("ttl"), program.Const(1))),
		"unknown parameter":     addOp(program.Do(program.Set, program.PolicyArg, program.ParamOf("absent"))),
		"has no cell 256":       addOp(program.CountIn("level_0", program.Const(256))),
	} {
		p := programtest.Chain(2, 2, true)
		spoil(p)
		if err := p.Validate(); !errors.Is(err, program.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestProgramsSurviveTheirAnnotation(t *testing.T) {
	for name, p := range programtest.All() {
		annotation, err := p.Annotation()
		if err != nil {
			t.Fatal(err)
		}
		valueAlone := strings.TrimSuffix(strings.TrimPrefix(annotation, program.P4Annotation+"("), ")")
		for _, text := range []string{annotation, valueAlone} {
			got, err := program.FromAnnotation(text)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if diff := cmp.Diff(p, got); diff != "" || got.Hash() != p.Hash() {
				t.Errorf("%s changed: %s", name, diff)
			}
		}
		if _, err := program.FromAnnotation(annotation[:len(annotation)/2]); !errors.Is(err, program.ErrInvalid) {
			t.Errorf("%s, cut short: got %v", name, err)
		}
	}
}

func TestUnmarshalRefuses(t *testing.T) {
	for want, data := range map[string][]byte{
		"format 2":           []byte(`{"coppice_program": 2, "fields": 7}`),
		"no coppice_program": []byte(`{}`),
		"over the limit":     bytes.Repeat([]byte("{},"), 1<<20),
	} {
		if _, err := program.Unmarshal(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAgainWhenStandsInOnlyIfNothingChangesAfterwards(t *testing.T) {
	p := programtest.Chain(2, 2, false)
	if diff := cmp.Diff(p.Steps[2].When, p.AgainWhen()); diff != "" {
		t.Error(diff)
	}
	p.Steps[1], p.Steps[2] = p.Steps[2], p.Steps[1]
	if diff := cmp.Diff([]program.Condition{program.Is(program.Again, 1)}, p.AgainWhen()); diff != "" {
		t.Error(diff)
	}
}
