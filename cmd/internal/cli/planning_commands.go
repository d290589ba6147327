package cli

// PlanningCommands fit a model to a switch.
type PlanningCommands struct {
	Plan    planCommand    `cmd:"" help:"Show the best way to run a model within a budget."`
	Compile compileCommand `cmd:"" help:"Write a plan as P4 and table entries."`
	Bundle  bundleCommand  `cmd:"" help:"Compile programs for switches that have no P4 compiler."`
}
