package cli

// PlanningCommands fit a model to a switch.
type PlanningCommands struct{}
