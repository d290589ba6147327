package cli

// PlanningCommands fit a model to a switch.
type PlanningCommands struct {
	Plan     planCommand     `cmd:"" help:"Show the best way to run a model within a budget."`
	Compile  compileCommand  `cmd:"" help:"Write a plan as P4 and table entries."`
	Bundle   bundleCommand   `cmd:"" help:"Compile programs for switches that have no P4 compiler."`
	Place    placeCommand    `cmd:"" help:"Spread a network's layers over the switches of a topology."`
	Topology topologyCommand `cmd:"" help:"Write the topology of a tree or a fat-tree."`
}
