// Package agentcli holds the commands of the coppice-agent program.
package agentcli

import (
	"io"

	"github.com/alecthomas/kong"

	"coppice/cmd/internal/command"
)

// console is where results and logs go.
type console struct{ out, log io.Writer }

// misuse marks an error in the command line or the configuration, which a restart cannot mend.
type misuse struct{ error }

func (misuse) Misuse() {}

type commands struct {
	Run        runCommand        `cmd:"" help:"Keep this switch's classifier fitted to its model and budget."`
	Check      checkCommand      `cmd:"" help:"Test the configuration, the device, the compiler and NATS."`
	Completion completionCommand `cmd:"" help:"Print what a shell needs to complete commands and flags."`
	Version    kong.VersionFlag  `help:"Print the version."`
}

type completionCommand struct{ command.Completion }

func (completionCommand) Help() string {
	return "Example:\n\n  coppice-agent completion bash >> ~/.bashrc"
}

// Main runs a command line and returns its exit code: 1 for a failure, 2 for misuse.
func Main(args []string, stdout, stderr io.Writer) int {
	return command.Run(&commands{}, args,
		kong.Name("coppice-agent"),
		kong.Description("The program that runs on a switch."),
		kong.Writers(stdout, stderr),
		kong.Vars{"config": defaultConfig},
		kong.Bind(console{stdout, stderr}),
	)
}
