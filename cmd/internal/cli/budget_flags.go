package cli

import (
	"errors"

	"coppice/model"
	"coppice/resources"
	"coppice/search"
)

// budgetFlags are the flags of every command that fits a model to a switch.
type budgetFlags struct {
	Chip       resources.ChipName `enum:"tofino1,tofino2,bmv2" default:"tofino1" help:"Chip to fit: ${enum}."`
	Stages     *int               `placeholder:"N" help:"Most stages for the classifier (default: the whole chip)."`
	Rules      *int               `placeholder:"N" help:"Most entries for one copy of the model (default: no limit)."`
	Rounds     int                `default:"4" help:"Most passes of a packet through the pipeline."`
	Alpha      *float64           `placeholder:"A" help:"Weight of quality against latency, from 0 to 1."`
	TCAMBlocks []int              `name:"tcam-blocks" placeholder:"N" help:"Free TCAM blocks in each stage; the last number repeats."`
	SRAMBlocks []int              `name:"sram-blocks" placeholder:"N" help:"Free SRAM blocks in each stage; the last number repeats."`
	Metric     model.Metric       `enum:"f1,accuracy,precision,recall" default:"f1" help:"Quality to maximise: ${enum}."`
	Paper      bool               `help:"Use only the method of the Dryad paper."`
}

// Validate refuses a zero, which in a Budget would mean no limit.
func (f budgetFlags) Validate() error {
	switch {
	case f.Stages != nil && *f.Stages < 1:
		return errors.New("--stages is too small for anything: the smallest budget that works has 2 stages, or 1 with --paper")
	case f.Rules != nil && *f.Rules < 1:
		return errors.New("--rules is too small for anything: the smallest budget that works has 1 rule")
	case f.Rounds < 1:
		return errors.New("--rounds must be at least 1")
	}
	return f.budget().Validate()
}

func (f budgetFlags) budget() resources.Budget {
	budget := resources.Budget{
		Chip: f.Chip, Rounds: f.Rounds, Alpha: f.Alpha,
		TCAMBlocks: f.TCAMBlocks, SRAMBlocks: f.SRAMBlocks,
	}
	if f.Stages != nil {
		budget.Stages = *f.Stages
	}
	if f.Rules != nil {
		budget.Rules = *f.Rules
	}
	return budget
}

func (f budgetFlags) request(m *model.Model) search.Request {
	return search.Request{Model: m, Budget: f.budget(), Metric: f.Metric, Paper: f.Paper}
}
