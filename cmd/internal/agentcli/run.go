package agentcli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/coreos/go-systemd/v22/daemon"

	"coppice/agent"
	"coppice/cmd/internal/command"
	"coppice/resources/probe"
	"coppice/transport/fleet"
)

type runCommand struct {
	configFlags
	LogLevel slog.Level `default:"info" help:"debug, info, warn or error."`
}

func (*runCommand) Help() string {
	return `Stopping the agent leaves the switch classifying.

Examples:

  coppice-agent run --config /etc/coppice/agent.toml
  coppice-agent run --model tree.json --budget-file budget.toml --port-map 0=1,1=0
  coppice-agent run --nats nats://10.0.0.5:4222 --trust OD7K... --device-kind bfrt`
}

func (c *runCommand) Run(ctx context.Context, con console) error {
	config, err := c.load()
	if err != nil {
		return err
	}
	if err := config.Validate(); err != nil {
		return misuse{err}
	}
	stayWithinMemory()
	log := slog.New(slog.NewTextHandler(con.log, &slog.HandlerOptions{Level: c.LogLevel}))
	log.Info("starting", "switch", config.Name, "version", command.Version(), "state", config.StateDir)
	if config.NATS.URL != "" && len(config.Trust.Keys) == 0 && !config.Trust.AllowUnsigned {
		log.Warn("no key is trusted, so every instruction will be refused", "advice", "give the public key from coppice keygen as trust.keys (--trust)")
	}
	a, err := agent.New(config, agent.Options{
		Log: log, Version: command.Version(),
		OnStatus: func(status fleet.Status) { notify("STATUS=" + headline(status)) },
		OnAlive:  func() { notify(daemon.SdNotifyWatchdog) },
	})
	if err != nil {
		return err
	}
	// Ready does not wait for the device or NATS, either of which may come up much later.
	notify(daemon.SdNotifyReady)
	context.AfterFunc(ctx, func() { notify(daemon.SdNotifyStopping) })
	return a.Run(ctx)
}

// stayWithinMemory has the garbage collector work harder than usual, since a switch has little memory,
// and harder still well before the cgroup's limit, which the compiler shares.
func stayWithinMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(60)
	}
	if memory := probe.ThisMachine().Memory; memory > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory / 2)
	}
}

// notify does nothing unless systemd started the agent.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }

// headline quotes the operator's text, in which a newline would start another notification.
func headline(status fleet.Status) string {
	for _, problem := range status.Problems {
		if !problem.Warning {
			return fmt.Sprintf("%s: %.200q", problem.Code, problem.Message)
		}
	}
	switch running := status.Running; {
	case status.Activity != "":
		return status.Activity
	case running != nil:
		return fmt.Sprintf("classifying with %s in %d stages, F1 %.4f", strconv.Quote(running.ModelName), running.Plan.Stages, running.Plan.F1)
	}
	return "waiting for a model"
}
