package cli

// DataCommands make and judge models.
type DataCommands struct{}
