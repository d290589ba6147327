package p4c

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// Error is the compiler's refusal of a program.
type Error struct {
	// Summary is the first error that the compiler gave, and Log all that it printed.
	Summary, Log string
}

func (e *Error) Error() string { return "the P4 compiler failed: " + e.Summary }

var firstError = regexp.MustCompile(`(?im)^.*(error:|compiler bug|unknown backend).*$`)

func newError(log string, exit error) *Error {
	summary := cmp.Or(strings.TrimSpace(firstError.FindString(log)), exit.Error())
	return &Error{Summary: fmt.Sprintf("%.300s", summary), Log: log}
}

const lowestPriority = 19

// run returns what the compiler printed. The driver starts further programs, so it
// gets a process group of its own, all of which ends with the context.
func (c *Compiler) run(ctx context.Context, dir string, arguments ...string) ([]byte, error) {
	path, err := exec.LookPath(cmp.Or(c.Path, "p4c"))
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoCompiler, err)
	}
	var log bytes.Buffer
	command := exec.CommandContext(ctx, path, arguments...)
	command.Dir, command.Stdout, command.Stderr = dir, &log, &log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = 5 * time.Second
	if err := command.Start(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if c.LowPriority {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, command.Process.Pid, lowestPriority) // it may have ended already
	}
	switch err := command.Wait(); {
	case err == nil:
		return log.Bytes(), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		return nil, newError(log.String(), err)
	}
}
