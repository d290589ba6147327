// Package command runs the command line of either program.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// Exit codes.
const (
	Failure = 1
	Misuse  = 2
)

// version is set by the linker in a release.
var version string

// Version is the release, or else what the build knows of its commit.
func Version() string {
	if info, known := debug.ReadBuildInfo(); known && version == "" {
		return info.Main.Version
	}
	return version
}

// misuse is an error in how the program was called, rather than in its work.
type misuse interface {
	error
	Misuse()
}

// Run parses args, runs the command with a context that a signal ends, and returns the exit code.
func Run(grammar any, args []string, options ...kong.Option) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	answered := false
	parser := kong.Must(grammar, append(options,
		kong.Exit(func(int) { answered = true }),
		kong.Vars{"version": Version()},
		kong.BindTo(ctx, (*context.Context)(nil)),
	)...)
	if kongplete.Complete(parser); answered {
		return 0
	}
	chosen, err := parser.Parse(args)
	if answered {
		return 0
	}
	misused := err != nil
	if !misused {
		if err = chosen.Run(); err == nil {
			return 0
		}
		_, misused = errors.AsType[misuse](err)
	}
	fmt.Fprintf(parser.Stderr, "%s: %v\n", parser.Model.Name, err)
	if !misused {
		return Failure
	}
	fmt.Fprintln(parser.Stderr, "Add --help to the command for its usage.")
	return Misuse
}
