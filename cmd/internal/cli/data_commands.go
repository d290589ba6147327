package cli

// DataCommands make and judge models.
type DataCommands struct {
	Train    trainCommand    `cmd:"" help:"Train a model on captures or tables."`
	Import   importCommand   `cmd:"" help:"Convert a model trained elsewhere."`
	Eval     evalCommand     `cmd:"" help:"Score a model on labelled data, whole and as deployed."`
	Features featuresCommand `cmd:"" help:"List what a switch can measure, or extract it from captures as CSV."`
}

type trainCommand struct {
	Tree                 trainTreeCommand `cmd:"" help:"Train a decision tree."`
	TrainNetworkCommands `embed:""`
}

func (trainCommand) Help() string {
	return "Example:\n\n  coppice train tree captures/ -o model.json"
}
