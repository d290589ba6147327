package cli

import (
	"context"
	"fmt"

	"github.com/google/renameio/v2"

	"coppice/agent/bundle"
	"coppice/compiler"
	"coppice/compiler/p4c"
	"coppice/model"
	"coppice/resources"
	"coppice/search"
)

type bundleCommand struct {
	Models     []string           `arg:"" name:"model" help:"Coppice models, such as the shares of a placement, or a Dryad tree."`
	Output     string             `short:"o" required:"" placeholder:"FILE" help:"Bundle to write."`
	Chip       resources.ChipName `enum:"tofino1,tofino2,bmv2" default:"tofino1" help:"Chip to compile for: ${enum}."`
	Stages     []int              `placeholder:"N" help:"Stage budgets that the switches may have; each gets a program (default: the whole chip)."`
	Rounds     int                `default:"1" help:"Most passes of a packet through the pipeline."`
	TCAMBlocks []int              `name:"tcam-blocks" placeholder:"N" help:"Free TCAM blocks in each stage; the last number repeats."`
	SRAMBlocks []int              `name:"sram-blocks" placeholder:"N" help:"Free SRAM blocks in each stage; the last number repeats."`
	Host       string             `placeholder:"FILE" help:"Your own P4 program, to be built with the classifier inside."`
	Include    []string           `short:"I" placeholder:"DIR" help:"Where that program's includes are."`
	Compiler   string             `default:"p4c" placeholder:"PATH" help:"The P4 compiler."`
}

func (bundleCommand) Help() string {
	return `Send the file with the model, by push --programs or the agent's --programs. A switch then
searches within these programs, for this model and for later ones on the same features.

Examples:

  coppice bundle model.json --stages 4,8 -o programs.zip
  coppice bundle shares/share-0.json shares/share-1-2.json -o programs.zip`
}

func (c *bundleCommand) Run(ctx context.Context, con console) error {
	order := bundle.Order{
		Compiler: &p4c.Compiler{Path: c.Compiler},
		Job:      p4c.Job{Chip: c.Chip, Host: c.Host, IncludeDirs: c.Include},
		Request:  search.Request{Budget: resources.Budget{Chip: c.Chip, Rounds: c.Rounds, TCAMBlocks: c.TCAMBlocks, SRAMBlocks: c.SRAMBlocks}},
		Stages:   c.Stages,
		Built: func(plan *compiler.Plan) {
			fmt.Fprintf(con.log, "compiled %s: %d stages, %d entries, F1 %.6f\n", plan.Encoding, plan.Stages, plan.Summary.Entries, plan.F1)
		},
	}
	for _, stages := range c.Stages {
		if chip, _ := resources.ChipOf(c.Chip); stages < 1 || stages > chip.Stages {
			return misuse{fmt.Errorf("--stages %d: %s has from 1 to %d", stages, chip.Name, chip.Stages)}
		}
	}
	if len(c.Stages) == 0 {
		order.Stages = []int{0}
	}
	for _, path := range c.Models {
		m, err := model.Load(path)
		if err != nil {
			return err
		}
		order.Models = append(order.Models, m)
	}
	file, err := bundle.Build(ctx, order)
	if err != nil {
		return err
	}
	return renameio.WriteFile(c.Output, file, 0o644)
}
