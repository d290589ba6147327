package cli

// SimulatorCommands run traffic through a switch.
type SimulatorCommands struct{}
