// Package cli holds the commands of the coppice program, one to a file.
package cli

import (
	"io"

	"github.com/alecthomas/kong"

	"coppice/cmd/internal/command"
)

// console is what a command's Run method may ask for, beside a context.
// Results go to out; progress and logs go to log.
type console struct {
	in       io.Reader
	out, log io.Writer
}

// misuse marks an error in the command line rather than in the work.
type misuse struct{ error }

func (misuse) Misuse() {}

type commands struct {
	PlanningCommands  `embed:"" group:"Fit a model to a switch"`
	DataCommands      `embed:"" group:"Make and judge models"`
	SimulatorCommands `embed:"" group:"Run traffic"`
	FleetCommands     `embed:"" group:"Run a fleet"`

	Generate   generateCommand   `cmd:"" group:"Get started" help:"Make up labelled captures to practise on."`
	Completion completionCommand `cmd:"" group:"Get started" help:"Print what a shell needs to complete commands and flags."`

	Version kong.VersionFlag `help:"Print the version."`
}

type completionCommand struct{ command.Completion }

func (completionCommand) Help() string {
	return "Example:\n\n  coppice completion bash >> ~/.bashrc"
}

// Main runs a command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return command.Run(&commands{}, args,
		kong.Name("coppice"),
		kong.Description("Train traffic classifiers and run them on a fleet of P4 switches."),
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Bind(console{in: stdin, out: stdout, log: stderr}),
	)
}
