package agent_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"coppice/agent"
	"coppice/agent/bundle"
	"coppice/compiler"
	"coppice/compiler/p4c"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

func TestWithoutReloadsThePresentShapeIsMadeTheBestOf(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 500)
	r := alone(t, m, "stages = 2")
	r.config.Reload.When = agent.Never
	small := r.start().awaitModel(m).Running.Plan
	r.setBudget("stages = 8")
	status := r.awaitProblem(fleet.ReloadNeeded)
	if !sound(status) || status.Reloads != 1 || status.Running.ReloadGain <= r.config.Reload.Margin || status.Running.Plan.Stages != small.Stages {
		t.Errorf("with room to grow: %+v", status.Running)
	}

	r.stop()
	closed := time.Now().Add(12 * time.Hour)
	r.config.Reload.When = agent.InWindow
	must(t, r.config.Reload.Window.UnmarshalText([]byte(closed.Format("15:04-")+closed.Add(time.Hour).Format("15:04"))))
	if status = r.start().awaitProblem(fleet.ReloadNeeded); status.Reloads != 0 {
		t.Error("reloaded outside the window")
	}
	r.stop()
	must(t, r.config.Reload.Window.UnmarshalText([]byte(closed.Add(time.Hour).Format("15:04-")+closed.Format("15:04"))))
	if status = r.start().awaitModel(m); status.Reloads != 1 || len(status.Problems) > 0 {
		t.Errorf("inside the window: %d reloads, %v", status.Reloads, status.Problems)
	}

	r.stop()
	r.config.Reload.When = agent.Never
	r.setBudget(budgetText(2, 50))
	status = r.start().awaitProblem(fleet.ReloadNeeded)
	if sound(status) || status.Reloads != 0 || status.Running.Plan.Entries > 50 {
		t.Errorf("with a budget that cannot be met: %+v, %v", status.Running, status.Problems)
	}
}

func TestAProgramFromElsewhereIsNotReplaced(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 300)
	r := alone(t, m, "stages = 6")
	r.device.PoseAsForeign()
	if status := r.start().awaitProblem(fleet.ForeignProgram); status.Running != nil || status.Reloads > 0 {
		t.Errorf("got %+v", status)
	}
	r.stop()
	r.config.Reload.ReplaceForeign = true
	r.start().awaitModel(m)

	// To an agent with another state directory, that classifier is one to fill and to leave.
	r.stop()
	r.config.Reload.ReplaceForeign, r.config.StateDir = false, r.path("other")
	r.start().awaitModel(m)
	r.setBudget("stages = 2")
	if status := r.awaitProblem(fleet.ForeignProgram); status.Reloads > 0 {
		t.Error("replaced a classifier that it had not loaded")
	}
	r.expectAnswers(m)
}

func TestAPlanThatCrowdsTheTablesGoesInByAStep(t *testing.T) {
	t.Parallel()
	r := alone(t, grow(t, 1, 3000), "stages = 3")
	r.config.Reload.When = agent.Never
	r.start().await("a model", sound)
	for seed := range uint64(4) {
		m := grow(t, 2+seed, 3000)
		r.setModel(m.file)
		if running := r.awaitModel(m).Running; running.Step != nil {
			if running.Step.Entries >= running.Plan.Entries {
				t.Errorf("the step has %d entries, and the plan %d", running.Step.Entries, running.Plan.Entries)
			}
			return
		}
	}
	t.Error("no update needed a step")
}

// standInCompiler takes the place of p4c. It logs each run, refuses as many programs
// as the file "refuse" has lines, and reads the pipe "gate" first if there is one.
const standInCompiler = `#!/bin/sh
here=$(dirname "$0")
case "$*" in --version) echo 1.0; exit ;; *" -E") cat ./*.p4 | tee out/program.p4i; exit ;; esac
echo run >>"$here/runs"
[ -p "$here/gate" ] && cat "$here/gate"
if [ "$(wc -l <"$here/runs")" -le "$(wc -l <"$here/refuse")" ]; then echo "error: table too wide"; exit 1; fi
cat ./*.p4 >out/p4info.bin
for file in program.json context.json bfrt.json tofino2.bin; do echo {} >out/$file; done
echo '{"resources":{"mau":{"mau_stages":[{"stage_number":2,"logical_tables":{"ids":[{"table_name":"routes"}]}}]}}}' >out/resources.json
`

// compiling is a rig whose device needs compiled programs.
func compiling(t *testing.T, m tree, budget string, refusals int) *rig {
	r := alone(t, m, budget)
	r.config.Device.Kind, r.options.Device = agent.BMv2, r.device.Switch()
	r.config.Compiler.Path, r.config.Compiler.Ahead = r.path("p4c"), false
	syscall.ForkLock.RLock() // another test's child would hold the script open, which keeps it from running
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(r.path("p4c"), []byte(standInCompiler), 0o700))
	must(t, os.WriteFile(r.path("refuse"), []byte(strings.Repeat("\n", refusals)), 0o600))
	return r
}

func (r *rig) compiles() int {
	runs, _ := os.ReadFile(r.path("runs"))
	return strings.Count(string(runs), "\n")
}

func TestARejectedProgramGivesWayToTheNext(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 300)
	r := compiling(t, m, "stages = 5", 1).start()
	status := r.awaitModel(m)
	if p := problem(status, fleet.CompileFailed); r.compiles() != 2 || p == nil || !strings.Contains(p.Message, "table too wide") || status.Budget.Chip != resources.BMv2 {
		t.Errorf("%d compiles, %+v", r.compiles(), status)
	}
	r = compiling(t, m, "stages = 5", 99).start()
	if status := r.awaitProblem(fleet.CompileFailed); status.Running != nil || r.compiles() > bundle.MostRejections {
		t.Errorf("%d compiles, %+v", r.compiles(), status)
	}
}

func TestLikelyShapesAreCompiledAheadAndALostOneComesFromTheCache(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 500)
	r := compiling(t, m, "stages = 5", 0)
	r.config.Compiler.Ahead = true
	used := r.start().awaitModel(m).Running.Plan.Stages
	r.eventually("a second program in the cache", func() bool {
		cached, _ := filepath.Glob(r.path("state/programs/*.zip"))
		return len(cached) > 1
	})
	r.stop()
	r.config.Compiler.Ahead = false
	compiles := r.compiles()
	r.setBudget(budgetText(used-1, 0))
	r.start().awaitBudget(used-1, 0)
	r.device.Switch().Run(nil)
	r.await("the second load", func(s fleet.Status) bool { return sound(s) && s.Reloads == 2 })
	if r.compiles() != compiles {
		t.Errorf("%d more compiles", r.compiles()-compiles)
	}
}

func TestTheSwitchIsServedWhileTheCompilerRuns(t *testing.T) {
	t.Parallel()
	small, large := grow(t, 1, 20), grow(t, 2, 2000)
	r := compiling(t, small, "stages = 2", 0).start()
	r.awaitModel(small)
	must(t, syscall.Mkfifo(r.path("gate"), 0o600))
	r.setModel(large.file)
	r.awaitRunning(large)
	r.setBudget("stages = 6")
	r.await("the compiler", func(s fleet.Status) bool { return s.Activity == "compiling" && s.Budget.Stages == 6 })
	r.setBudget(budgetText(2, 5)) // the compile that hangs is cancelled
	if status := r.awaitBudget(2, 5); status.Reloads != 1 {
		t.Errorf("%d reloads", status.Reloads)
	}
}

func TestASwitchWithoutACompilerUsesTheProgramsThatCameWithTheModel(t *testing.T) {
	t.Parallel()
	m, retrained := grow(t, 1, 500), grow(t, 2, 500)
	r := compiling(t, m, "stages = 8", 0)
	file, err := bundle.Build(t.Context(), bundle.Order{
		Compiler: &p4c.Compiler{Path: r.config.Compiler.Path}, Job: p4c.Job{Chip: resources.BMv2},
		Models: []*model.Model{m.Model}, Request: search.Request{Budget: resources.Budget{Chip: resources.BMv2}}, Stages: []int{2, 8}, Built: func(*compiler.Plan) {},
	})
	must(t, err)
	must(t, os.Remove(r.config.Compiler.Path))
	if p := problem(r.start().awaitProblem(fleet.CompileFailed), fleet.CompileFailed); !strings.Contains(p.Advice, "coppice bundle") {
		t.Errorf("got %+v", p)
	}
	r.stop()
	r.config.Model.Programs = []string{r.path("programs.zip")}
	must(t, os.WriteFile(r.path("programs.zip"), file, 0o600))
	r.start().awaitModel(m)
	r.expectAnswers(m)
	r.setModel(retrained.file)
	r.awaitModel(retrained)
	r.setBudget("stages = 2")
	if status := r.awaitBudget(2, 0); status.Reloads != 2 || len(status.Problems) > 0 {
		t.Errorf("%d reloads, %v", status.Reloads, status.Problems)
	}
}

func TestOneBundleServesEveryShareOfANetwork(t *testing.T) {
	t.Parallel()
	network := networktest.Draw(1, networktest.Spec{Features: treetest.Carried(16, 16), Hidden: []int{4}, Heads: []int{2}})
	shares := []*model.Model{network.Share(0), network.Share(1), network.Share()}
	r := compiling(t, grow(t, 1, 5), "rounds = 1", 0)
	r.config.Host.FeaturePorts = []uint32{0}
	order := bundle.Order{
		Compiler: &p4c.Compiler{Path: r.config.Compiler.Path}, Job: p4c.Job{Chip: resources.BMv2}, Built: func(*compiler.Plan) {},
		Models: shares, Request: search.Request{Budget: resources.Budget{Chip: resources.BMv2}}, Stages: []int{5},
	}
	if _, err := bundle.Build(t.Context(), order); !errors.Is(err, search.ErrNoFit) || !strings.Contains(err.Error(), "model 1 of 3") {
		t.Errorf("a share that fits no budget gave %v", err)
	}
	order.Stages = []int{5, 0}
	file, err := bundle.Build(t.Context(), order)
	must(t, err)
	must(t, os.Remove(r.config.Compiler.Path))
	r.config.Model.Programs = []string{r.path("programs.zip")}
	must(t, os.WriteFile(r.path("programs.zip"), file, 0o600))
	for _, share := range shares {
		saved := treeOf(t, share)
		r.setModel(saved.file)
		r.start().awaitModel(saved)
		r.stop()
	}
}

func TestAGuestKeepsToItsHostsHooksAndDoesNotReload(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 500)
	r := compiling(t, m, "stages = 2\nrounds = 4", 0)
	r.config.Host = agent.HostConfig{Program: r.path("host.p4")}
	must(t, os.WriteFile(r.path("host.p4"), []byte("#define COPPICE_HOOK_RESUBMIT\n"), 0o600))
	status := r.start().awaitModel(m)
	if got := fmt.Sprint(status.Guest, " ", status.Reload, " ", status.Budget.Rounds); got != "true never 2" {
		t.Errorf("got %s", got)
	}
	r.setBudget("stages = 8")
	if status = r.awaitProblem(fleet.ReloadNeeded); status.Reloads != 1 {
		t.Errorf("%d reloads", status.Reloads)
	}
}

// tofino2 describes itself as a device does over BF Runtime.
type tofino2 struct {
	device.Device
	mbps *atomic.Int64
}

func (tofino2) Hardware(context.Context) (device.Hardware, error) {
	return device.Hardware{SKU: "BFN-T20-128Q", Stages: 20}, nil
}

func (d tofino2) Ports(context.Context) ([]device.Port, error) {
	return []device.Port{{Name: "1/0", Up: true, Mbps: int(d.mbps.Load())}}, nil
}

func TestTheBudgetComesFromTheDeviceAndTheCompilersReport(t *testing.T) {
	t.Parallel()
	m, chip := grow(t, 1, 50), tofino2{mbps: new(atomic.Int64)}
	r := compiling(t, m, "rules = 5000", 0)
	chip.Device = r.options.Device
	r.config.Device.Kind, r.options.Device, r.config.Host = agent.BFRuntime, chip, agent.HostConfig{Program: r.path("host.p4")}
	must(t, os.WriteFile(r.path("host.p4"), nil, 0o600))
	status := r.start().awaitModel(m)
	if b, from := status.Budget, status.Sources; b.Chip != resources.Tofino2 || b.Stages != 17 || from["chip"] != "device" ||
		!strings.Contains(from["stages"], "compiler") || from["rules"] != "budget file" || from["alpha"] != "unknown" {
		t.Errorf("got %+v from %v", b, from)
	}
	chip.mbps.Store(100_000)
	r.await("alpha", func(s fleet.Status) bool { return s.Budget.Alpha != nil && *s.Budget.Alpha == 0.5 })
}

// choosy takes only its first program, and is left empty by any other.
type choosy struct {
	*simulator.Switch
	hash    string
	refused atomic.Int32
}

func (d *choosy) Load(ctx context.Context, pipeline device.Pipeline) error {
	if d.hash = cmp.Or(d.hash, pipeline.Program.Hash()); d.hash == pipeline.Program.Hash() {
		return d.Switch.Load(ctx, pipeline)
	}
	d.Run(nil)
	d.refused.Add(1)
	return errors.New("out of memory")
}

func TestARefusedLoadBringsTheOldProgramBack(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 300)
	r := alone(t, m, "stages = 6")
	dev := &choosy{Switch: r.device.Switch()}
	r.options.Device = dev
	r.start().awaitModel(m)
	r.setBudget("stages = 2")
	r.await("the old program", func(s fleet.Status) bool {
		return s.Reloads == 2 && s.Running != nil && problem(s, fleet.InstallFailed) != nil
	})
	r.expectAnswers(m)
	if refused := dev.refused.Load(); refused > bundle.MostRejections {
		t.Errorf("%d loads were tried", refused)
	}
}

// stopsOnLoad ends the agent in the middle of a reload.
type stopsOnLoad struct {
	device.Device
	stop func()
}

func (d stopsOnLoad) Load(ctx context.Context, pipeline device.Pipeline) error {
	d.stop()
	return d.Device.Load(ctx, pipeline)
}

func (d stopsOnLoad) Write(ctx context.Context, writes []device.Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return d.Device.Write(ctx, writes)
}

func TestAnAgentThatIsStoppedFinishesItsReload(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 50)
	r := alone(t, m, "stages = 6")
	ctx, stop := context.WithCancel(t.Context())
	a, err := agent.New(r.config, agent.Options{Device: stopsOnLoad{r.device.Switch(), stop}})
	must(t, err)
	must(t, a.Run(ctx))
	r.expectAnswers(m)
}

func TestAPrimaryIsNotOutbid(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 50)
	first := newRig(t, server.Options{Quirks: server.PI()})
	first.useFiles(m, "stages = 5")
	first.start().awaitModel(m)
	next := grow(t, 2, 50)
	second := alone(t, next, "stages = 5")
	second.options.Dialer = first.device.Dial
	if p := problem(second.start().awaitProblem(fleet.NotPrimary), fleet.NotPrimary); !strings.Contains(p.Message, device.ErrNotPrimary.Error()) {
		t.Errorf("got %+v", p)
	}
	first.expectAnswers(m)
	first.stop()
	second.awaitModel(next)
}
