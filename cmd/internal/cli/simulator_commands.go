package cli

// SimulatorCommands run traffic through a switch.
type SimulatorCommands struct {
	Replay  replayCommand  `cmd:"" help:"Classify a capture or a table on the simulator or a device."`
	Drift   driftCommand   `cmd:"" help:"Show how traffic has changed, in a file or on the fleet."`
	Samples samplesCommand `cmd:"" help:"Write the rows that switches sampled after an alarm as CSV, to be labelled."`
	Switch  switchCommand  `cmd:"" help:"Run a simulated switch on Linux interfaces."`
}
