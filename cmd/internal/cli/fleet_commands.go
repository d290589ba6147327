package cli

// FleetCommands run a fleet.
type FleetCommands struct {
	Demo        demoCommand        `cmd:"" help:"See it all work on simulated switches, in a few seconds."`
	Keygen      keygenCommand      `cmd:"" help:"Make the key that signs instructions."`
	Setup       setupCommand       `cmd:"" help:"Create the fleet's streams on a NATS server, or change their storage."`
	Permissions permissionsCommand `cmd:"" help:"Print the NATS permissions of one switch."`
	Push        pushCommand        `cmd:"" help:"Give a model to switches, and wait until they run it."`
	Unassign    unassignCommand    `cmd:"" help:"Take the model away from switches."`
	Rollback    rollbackCommand    `cmd:"" help:"Undo the last push."`
	History     historyCommand     `cmd:"" help:"List the changes made to the fleet."`
	Budget      budgetCommand      `cmd:"" help:"Limit what the classifier may use on switches."`
	Resign      resignCommand      `cmd:"" help:"Sign the fleet's rules with a new key."`
	Status      statusCommand      `cmd:"" help:"Show what each switch runs, and what is wrong."`
	Watch       watchCommand       `cmd:"" help:"Follow the fleet's changes and drift alarms."`
	Forget      forgetCommand      `cmd:"" help:"Remove a retired switch from the status."`
	Exporter    exporterCommand    `cmd:"" help:"Serve the fleet's status to Prometheus."`
}
