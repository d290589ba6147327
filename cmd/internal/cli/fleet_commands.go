package cli

// FleetCommands run a fleet.
type FleetCommands struct{}
