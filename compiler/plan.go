// Package compiler turns a Plan into a Program and its entries. It builds the
// frame that all model kinds share (features, banks, verdicts, policies,
// counters); each encoding lives in a sub-package and supplies a Part.
package compiler

import (
	"coppice/compiler/program"
	"coppice/model"
)

// Plan is one way to run a model on a switch.
type Plan struct {
	Summary
	// Model is the model as deployed, pruned or narrowed. Its evaluator defines the plan's answers.
	Model   *model.Model
	Program *program.Program
	Frame   Frame

	parts []Part
}

// Summary holds the figures by which plans are compared.
type Summary struct {
	Encoding string `json:"encoding"`
	Depth    int    `json:"depth"`
	// Bit is the width up to which features are matched by ternary entries rather than ranges.
	Bit    int `json:"bit"`
	Rounds int `json:"rounds"`
	// LoopShare is the share of the model's training rows that need more than one round.
	LoopShare float64 `json:"loop_share"`
	Stages    int     `json:"stages"`
	Leaves    int     `json:"leaves"`
	Entries   int     `json:"entries"`
	// ShortOfRules is set if the tables have room for more of the model than the rule budget allows.
	ShortOfRules bool    `json:"short_of_rules,omitempty"`
	TCAMBlocks   int     `json:"tcam_blocks"`
	SRAMBlocks   int     `json:"sram_blocks"`
	F1           float64 `json:"f1"`
	// Quality is the plan's score by Metric, on the rows that ScoredOn names.
	Quality  float64      `json:"quality"`
	Metric   model.Metric `json:"metric"`
	ScoredOn string       `json:"scored_on"`
	Reward   float64      `json:"reward"`
}

// Part is a piece of a program: an encoding of a model, or something beside it.
type Part interface {
	// Declare adds the part's fields, actions, tables and steps.
	Declare(b *Builder)
	// Fill adds the part's entries for one bank.
	Fill(f *Filler)
}

// Frame says what a program has around its parts.
type Frame struct {
	// Bare leaves out the spare bank and policies, for plans that fill the chip.
	Bare bool `json:"bare,omitempty"`
	// Guest leaves out the built-in host's port map.
	Guest bool `json:"guest,omitempty"`
}

// Assemble builds the program of a model from its parts. The caller fills in the Summary.
func Assemble(m *model.Model, frame Frame, parts ...Part) *Plan {
	b := newBuilder(m, frame)
	for _, part := range parts {
		part.Declare(b)
	}
	b.finish()
	return &Plan{Model: m, Program: b.Program, Frame: frame, parts: parts}
}

// Entries returns all that a device must hold for the plan to be live in a bank:
// that bank's rows, the shared rows and the selector's.
func (p *Plan) Entries(bank int, settings Settings) (program.Entries, error) {
	f, err := newFiller(p, bank, settings)
	if err != nil {
		return nil, err
	}
	for _, part := range p.parts {
		part.Fill(f)
	}
	return f.entries, f.err
}
