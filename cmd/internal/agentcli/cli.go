// Package agentcli holds the commands of the coppice-agent program.
package agentcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

// version is set by the linker in a release.
var version string

// console is where results and logs go.
type console struct{ out, log io.Writer }

// misuse marks an error in the command line or the configuration, which a restart cannot mend.
type misuse struct{ error }

type commands struct {
	Run     runCommand       `cmd:"" help:"Keep this switch's classifier fitted to its model and budget."`
	Check   checkCommand     `cmd:"" help:"Test the configuration, the device, the compiler and NATS."`
	Version kong.VersionFlag `help:"Print the version."`
}

// Main runs a command line and returns its exit code: 1 for a failure, 2 for misuse.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	answered := false
	command, err := kong.Must(&commands{},
		kong.Name("coppice-agent"),
		kong.Description("The program that runs on a switch."),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { answered = true }),
		kong.Vars{"version": release(), "config": defaultConfig},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(console{stdout, stderr}),
	).Parse(args)
	if answered {
		return 0
	}
	if err != nil {
		err = misuse{fmt.Errorf("%w\nAdd --help to the command for its usage", err)}
	} else if err = command.Run(); err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(stderr, "coppice-agent:", err)
	if errors.As(err, &misuse{}) {
		return 2
	}
	return 1
}

func release() string {
	if info, known := debug.ReadBuildInfo(); known && version == "" {
		return info.Main.Version
	}
	return version
}
