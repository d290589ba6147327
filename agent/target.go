package agent

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"coppice/agent/builds"
	"coppice/compiler/p4c"
	"coppice/compiler/program"
	"coppice/resources"
	"coppice/resources/probe"
	"coppice/templates"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

// cachePatience is about how long the compiler takes to say its version, which a cached program needs.
const cachePatience = time.Second

// target is what kind of device the agent has.
type target struct {
	// simulated devices load a program without a P4 compiler.
	simulated, bmv2 bool
	// chip is what the device says of itself; fallback holds if nobody names a chip.
	chip, fallback probe.Reading
}

func identify(ctx context.Context, kind DeviceKind, dev device.Device) (_ *target, err error) {
	t := &target{simulated: kind == Simulator, bmv2: kind == BMv2}
	if kind == "" {
		t.simulated = true
		if client, remote := dev.(interface {
			Simulated(context.Context) (bool, error)
		}); remote {
			if t.simulated, err = client.Simulated(ctx); err != nil {
				return nil, err
			}
		}
		t.bmv2 = !t.simulated
	}
	if t.bmv2 {
		t.fallback = probe.Reading{Source: "device", Budget: resources.Budget{Chip: resources.BMv2}}
	}
	if inspector, ok := dev.(device.Inspector); ok {
		hardware, err := inspector.Hardware(ctx)
		if errors.Is(err, device.ErrUnreachable) {
			return nil, err
		}
		t.chip = chipReading(hardware)
	}
	return t, nil
}

// chipReading knows Tofino 2 by its part number, BFN-T20-..., since some have no more stages than Tofino 1.
func chipReading(hardware device.Hardware) probe.Reading {
	reading := probe.Reading{Source: "device", Budget: resources.Budget{Stages: hardware.Stages}}
	if strings.Contains(strings.ToUpper(hardware.SKU), "T20") || hardware.Stages > 12 {
		reading.Budget.Chip = resources.Tofino2
	}
	return reading
}

// compilesFor is the chip that programs are compiled for. BMv2 can be held to a Tofino's budget.
func (t *target) compilesFor(chip resources.ChipName) resources.ChipName {
	if t.bmv2 {
		return resources.BMv2
	}
	return chip
}

func (c Config) compiler(lowPriority bool) *p4c.Compiler {
	compiler := &p4c.Compiler{Path: c.Compiler.Path, Timeout: c.Compiler.Timeout, LowPriority: lowPriority}
	if dir := c.cacheDir(); dir != "" {
		compiler.Cache = &p4c.Cache{Dir: dir, MaxBytes: c.Compiler.CacheMB << 20}
	}
	return compiler
}

func (c Config) cacheDir() string { return cmp.Or(c.Compiler.CacheDir, c.inStateDir("programs")) }

func (c Config) inStateDir(name string) string {
	if c.StateDir == "" {
		return ""
	}
	return filepath.Join(c.StateDir, name)
}

func (c Config) job(p *program.Program, chip resources.ChipName) p4c.Job {
	return p4c.Job{Program: p, Chip: chip, Host: c.Host.Program, IncludeDirs: c.Host.IncludeDirs}
}

// cannotCompile says why this switch cannot build a program, or is nil.
func (c Config) cannotCompile() error {
	if c.Host.Guest && c.Host.Program == "" {
		return errors.New("host.program is not set, so the agent cannot compile")
	}
	_, err := exec.LookPath(cmp.Or(c.Compiler.Path, "p4c"))
	return about("there is no P4 compiler", err)
}

// hostFacts is what the host program leaves for the classifier on one chip.
type hostFacts struct {
	chip    resources.ChipName
	reading probe.Reading
	hooks   []templates.Hook
	// err is why nothing can be compiled into the host.
	err error
}

// probeHost has the compiler report on the operator's program, once that has worked.
func (a *Agent) probeHost(ctx context.Context, chip resources.Chip) error {
	compiled := a.target.compilesFor(chip.Name)
	if a.host != nil && a.host.chip == compiled && a.host.err == nil {
		return nil
	}
	if a.host == nil || a.host.chip != compiled {
		a.builds.Stop()
		a.builds.Compile = func(ctx context.Context, p *program.Program, ahead bool) (*p4c.Result, error) {
			return a.config.compiler(ahead).Build(ctx, a.config.job(p, compiled))
		}
	}
	a.host = &hostFacts{chip: compiled, hooks: templates.AllHooks}
	if a.config.Host.Program == "" {
		return nil
	}
	a.host.hooks, a.host.err = probe.Hooks(a.config.Host.Program)
	if a.host.err == nil && !a.target.simulated && a.config.cannotCompile() == nil {
		var result *p4c.Result
		if result, a.host.err = a.builds.Get(ctx, templates.Placeholder()); a.host.err == nil {
			a.host.reading, a.host.err = probe.FromHost(result.Report, chip)
		}
	}
	if a.host.err != nil && !errors.Is(a.host.err, builds.ErrPending) {
		a.note(aboutHost, warning(fleet.ProbeFailed, "run coppice-agent check", "cannot build the host program: %v", a.host.err))
	} else {
		a.note(aboutHost)
	}
	return a.host.err
}
