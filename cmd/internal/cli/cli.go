// Package cli holds the commands of the coppice program, one to a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// Exit codes.
const (
	exitFailure = 1
	exitMisuse  = 2
)

// console is what a command's Run method may ask for, beside a context.
// Results go to out; progress and logs go to log.
type console struct {
	in       io.Reader
	out, log io.Writer
}

// misuse marks an error in the command line rather than in the work.
type misuse struct{ error }

type commands struct {
	PlanningCommands  `embed:"" group:"Fit a model to a switch"`
	DataCommands      `embed:"" group:"Make and judge models"`
	SimulatorCommands `embed:"" group:"Run traffic"`
	FleetCommands     `embed:"" group:"Run a fleet"`

	Generate   generateCommand   `cmd:"" group:"Get started" help:"Make up labelled captures to practise on."`
	Completion completionCommand `cmd:"" group:"Get started" help:"Print what a shell needs to complete commands and flags."`
}

// Main runs a command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	helped := false
	parser := kong.Must(&commands{},
		kong.Name("coppice"),
		kong.Description("Train traffic classifiers and run them on a fleet of P4 switches."),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(console{in: stdin, out: stdout, log: stderr}),
	)
	if kongplete.Complete(parser); helped {
		return 0
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		err = misuse{err}
	} else if err = command.Run(); err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "coppice:", err)
	if errors.As(err, &misuse{}) {
		fmt.Fprintln(stderr, `Add --help to the command for its usage.`)
		return exitMisuse
	}
	return exitFailure
}
