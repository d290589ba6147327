package cli

import (
	"cmp"

	"coppice/resources"
	"coppice/search/placement/topology"
)

type topologyCommand struct {
	Tree    treeTopologyCommand    `cmd:"" help:"A binary tree, with traffic from the leaves to the root."`
	FatTree fatTreeTopologyCommand `cmd:"" help:"A fat-tree, with traffic from all other pods to the last."`
}

func (topologyCommand) Help() string {
	return "Example:\n\n  coppice topology fat-tree --pods 4 > topology.csv"
}

// uniformFlags give every switch of a generated topology the same budget.
type uniformFlags struct {
	Chip   resources.ChipName `enum:"tofino1,tofino2,bmv2" default:"tofino1" help:"Chip of each switch: ${enum}."`
	Stages *int               `placeholder:"N" help:"Free stages of each switch (default: the whole chip)."`
	Rules  *int               `placeholder:"N" help:"Most entries on each switch (default: no limit)."`
}

func (f uniformFlags) write(con console, generate func(int, resources.Budget) (*topology.Topology, error), size int) error {
	budget, err := limitFlags{Stages: f.Stages, Rules: f.Rules}.limits()
	if err != nil {
		return err
	}
	budget.Chip = f.Chip
	t, err := generate(size, budget)
	if err = cmp.Or(err, budget.Validate()); err != nil {
		return misuse{err}
	}
	return topology.Write(con.out, t)
}

type treeTopologyCommand struct {
	Depth        int `default:"5" help:"Levels of switches."`
	uniformFlags `embed:""`
}

func (treeTopologyCommand) Help() string {
	return "Example:\n\n  coppice topology tree --depth 5 --stages 9 > tree.csv"
}

func (c *treeTopologyCommand) Run(con console) error { return c.write(con, topology.Tree, c.Depth) }

type fatTreeTopologyCommand struct {
	Pods         int `default:"6" help:"Number of pods, which is even."`
	uniformFlags `embed:""`
}

func (fatTreeTopologyCommand) Help() string {
	return "Example:\n\n  coppice topology fat-tree --pods 6 > fat-tree.csv"
}

func (c *fatTreeTopologyCommand) Run(con console) error {
	return c.write(con, topology.FatTree, c.Pods)
}
