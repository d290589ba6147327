package agent_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"coppice/agent"
	"coppice/compiler"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/traffic/packet"
	"coppice/transport/fleet"
)

func TestANewModelGoesInAsEntriesAndCountsStayTrue(t *testing.T) {
	t.Parallel()
	first, second := grow(t, 1, 200), grow(t, 2, 200)
	r := alone(t, first, "stages = 6").start()
	if status := r.awaitModel(first); status.Running.Method != "reload" || status.Sources["stages"] != "budget file" || status.Budget.Rounds != 1 {
		t.Errorf("got %+v with %+v", status, status.Running)
	}
	counts := r.expectAnswers(first)
	r.setBudget(budgetText(6, 50))
	r.awaitBudget(6, 50)
	r.setBudget("stages = 6")
	r.awaitBudget(6, 0)
	for class, count := range r.expectAnswers(first) {
		counts[class] += count
	}
	counted := func(s fleet.Status) bool { return maps.Equal(s.Packets, counts) }
	r.await(fmt.Sprint("the counts ", counts), counted)

	r.setModel(second.file)
	if status := r.awaitModel(second); status.Running.Method != "entries" || status.Reloads != 1 {
		t.Errorf("got %q after %d reloads", status.Running.Method, status.Reloads)
	}
	counts = r.expectAnswers(second)
	r.await(fmt.Sprint("the new model's counts ", counts), counted)
}

func TestTheBudgetIsFollowedAndAWaveringOneCausesNoReload(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 1500)
	r := alone(t, m, "stages = 8").start()
	whole := r.awaitModel(m).Running.Plan
	for _, step := range []struct{ stages, rules int }{{12, 300}, {whole.Stages, 0}, {9, 100}, {8, 0}} {
		r.setBudget(budgetText(step.stages, step.rules))
		status := r.awaitBudget(step.stages, step.rules)
		if plan := status.Running.Plan; status.Reloads != 1 || step.rules > 0 && plan.Entries > step.rules || step.rules == 0 && plan.Quality != whole.Quality {
			t.Fatalf("with %+v: %d reloads and %+v", step, status.Reloads, plan)
		}
	}
	r.setBudget("\ufeffstages = 2\r\n")
	if status := r.awaitBudget(2, 0); status.Reloads != 2 || status.Running.Plan.Stages > 2 {
		t.Errorf("%d reloads and %+v", status.Reloads, status.Running.Plan)
	}
}

func TestARuleBudgetThatLastsGetsAShapeOfItsOwn(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 500)
	r := alone(t, m, "stages = 6")
	r.config.Reload.Settle = 100 * time.Millisecond
	r.start().awaitModel(m)
	r.setBudget(budgetText(6, 60))
	status := r.await("a reload", func(s fleet.Status) bool { return s.Reloads == 2 })
	if status.Running.Plan.Entries > 60 {
		t.Errorf("got %+v", status.Running.Plan)
	}
}

func budgetText(stages, rules int) string {
	if rules == 0 {
		return fmt.Sprintf("stages = %d\n", stages)
	}
	return fmt.Sprintf("stages = %d\nrules = %d\n", stages, rules)
}

func TestBadInputLeavesTheRunningModel(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 100)
	r := alone(t, m, "stages = 6").start()
	r.awaitModel(m)
	writes := r.device.Writes()
	model := func(file []byte) func() { return func() { r.setModel(file) } }
	budget := func(text string) func() { return func() { r.setBudget(text) } }
	for _, test := range []struct {
		spoil  func()
		code   fleet.Code
		reason string
	}{
		{model(m.file[:len(m.file)/2]), fleet.BadModel, "cut off"},
		{model(bytes.Replace(m.file, []byte(`"version":1`), []byte(`"version":9`), 1)), fleet.BadModel, "newer"},
		{func() { must(t, os.Remove(r.config.Model.File)) }, fleet.BadModel, "no such file"},
		{model(treeOf(t, treetest.Grow(1, treetest.Spec{Leaves: 9, Features: treetest.Carried(8)})).file), fleet.NoFeaturePorts, "carried"},
		{budget(""), fleet.BadBudget, "states no limit"},
		{budget("stages ="), fleet.BadBudget, "line 1"},
		{budget("stage = 4"), fleet.BadBudget, `unknown key "stage"`},
		{budget("stages = 0"), fleet.BadBudget, "stages is 0"},
		{budget("stages = 13"), fleet.BadBudget, "from 1 to 12"},
		{func() { must(t, os.Remove(r.config.BudgetFile)) }, fleet.BadBudget, "no such file"},
		{budget("sram_blocks = [0]\ntcam_blocks = [0]"), fleet.NoFit, "no plan fits"},
	} {
		test.spoil()
		status := r.awaitProblem(test.code)
		if p := problem(status, test.code); !strings.Contains(p.Message, test.reason) || p.Warning || p.Advice == "" || status.Running.Model != m.digest {
			t.Errorf("wanted %q, got %+v", test.reason, p)
		}
		r.expectAnswers(m)
		r.setModel(m.file)
		r.setBudget("stages = 6")
		r.awaitBudget(6, 0)
	}
	if r.device.Writes() != writes {
		t.Errorf("%d entries were written", r.device.Writes()-writes)
	}
}

func TestNothingIsInstalledBeforeTheBudgetCanBeRead(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 50)
	r := alone(t, m, "stages = five").start()
	if status := r.awaitProblem(fleet.BadBudget); status.Running != nil || r.device.Writes() > 0 {
		t.Errorf("installed %+v", status.Running)
	}
	r.setBudget("stages = 5")
	r.awaitModel(m)
}

func TestARestartWritesNothing(t *testing.T) {
	t.Parallel()
	for _, budget := range []string{"stages = 12", "stages = 3", "stages = 4\nrules = 300", "stages = 3\nrounds = 2"} {
		m := grow(t, 3, 1500)
		r := alone(t, m, budget).start()
		r.awaitModel(m)
		r.stop()
		writes := r.device.Writes()
		before, err := os.Stat(r.path("state/state.json"))
		must(t, err)
		status := r.start().awaitModel(m)
		r.stop()
		after, err := os.Stat(r.path("state/state.json"))
		must(t, err)
		if r.device.Writes() != writes || status.Reloads > 0 || status.Running.Method != "unchanged" || !os.SameFile(before, after) {
			t.Errorf("%q: %d writes, %+v", budget, r.device.Writes()-writes, status.Running)
		}
	}
}

func TestARebootedDeviceIsRefilled(t *testing.T) {
	t.Parallel()
	for name, quirks := range map[string]server.Quirks{"PI": server.PI(), "Stratum": server.Stratum()} {
		t.Run(name, func(t *testing.T) {
			m := grow(t, 1, 100)
			r := newRig(t, server.Options{Quirks: quirks})
			r.useFiles(m, "stages = 6")
			r.config.Reload.When = agent.Never
			r.start().awaitModel(m)
			// Even with nothing good to go by but what it has saved.
			r.setModel([]byte("{"))
			r.setBudget("sram_blocks = [0]\ntcam_blocks = [0]")
			r.awaitProblem(fleet.BadModel)
			r.awaitProblem(fleet.NoFit)
			r.device.Reboot()
			r.await("the refill", func(s fleet.Status) bool { return s.Adaptations == 2 && problem(s, fleet.DeviceUnreachable) == nil })
			r.expectAnswers(m)
		})
	}
}

func TestATableThatFillsEarlyIsLearned(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 600)
	roomy := alone(t, m, "stages = 6").start()
	status := roomy.awaitModel(m)
	var fullest string
	for name, usage := range status.Tables {
		if usage.Used > status.Tables[fullest].Used {
			fullest = name
		}
	}
	capacity := status.Tables[fullest].Used * 2 / 3

	r := newRig(t, server.Options{Quirks: server.PI(), Switch: simulator.New(simulator.Options{Capacity: map[string]int{fullest: capacity}})})
	r.useFiles(m, "stages = 6")
	if status = r.start().awaitModel(m); status.Tables[fullest].Used > capacity || status.Reloads != 1 {
		t.Errorf("table %s: %+v after %d reloads", fullest, status.Tables[fullest], status.Reloads)
	}
	r.stop()
	writes := r.device.Writes()
	if r.start().awaitModel(m); r.device.Writes() != writes {
		t.Errorf("the capacity was forgotten: %d writes after a restart", r.device.Writes()-writes)
	}
}

func TestPoliciesObeyTheFloorAndExemptions(t *testing.T) {
	t.Parallel()
	m := grow(t, 1, 400)
	r := alone(t, m, "stages = 6").start()
	quality := r.awaitModel(m).Running.Plan.Quality
	r.stop()
	r.config.Model.Policies, r.config.Model.QualityFloor = map[string]compiler.Policy{"0": "drop", "1": "drop"}, quality-1e-6
	r.config.Host.Exempt = []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}
	dropped := func(to uint32) bool {
		in, out := m.input(make([]uint32, len(m.Features))), simulator.Output{}
		in.Sources[packet.DstAddr3] = to
		must(t, r.device.Process(in, &out))
		return out.Dropped
	}
	if status := r.start().awaitModel(m); !status.Running.Enforcing || status.Reloads > 0 || !dropped(0x0a000002) || dropped(0x0a000001) {
		t.Errorf("above the floor: %+v", status.Running)
	}
	r.setBudget(budgetText(6, 20))
	if status := r.awaitProblem(fleet.BelowFloor); status.Running.Enforcing || dropped(0x0a000002) {
		t.Errorf("under the floor: %+v", status.Running)
	}

	renamed := *m.Model
	renamed.Tasks = []model.Task{{Classes: []string{"benign", "attack"}}}
	r.setModel(treeOf(t, &renamed).file)
	if status := r.awaitProblem(fleet.BadSettings); status.Running.Model != m.digest {
		t.Error("a model without the policy's class was installed")
	}
}

func TestASaveThatBeginsWhileTheAgentIsBusyIsNotReadHalfWay(t *testing.T) {
	t.Parallel()
	m, next := grow(t, 1, 100), grow(t, 2, 100)
	r := alone(t, m, "stages = 6")
	var (
		busy  sync.Mutex
		polls atomic.Int64
	)
	r.options.OnAlive = func() {
		busy.Lock()
		defer busy.Unlock()
		polls.Add(1)
	}
	r.start().awaitModel(m)

	busy.Lock()
	time.Sleep(10 * r.config.Device.Poll)
	r.setBudget("stages = 7")
	r.setModel(m.file)
	time.Sleep(10 * r.config.Device.Poll)
	finishBudget := r.beginSave(r.config.BudgetFile, []byte("stages = 8\nrules = 9"), []byte("00\n"))
	finishModel := r.beginSave(r.config.Model.File, next.file[:100], next.file[100:])
	polls.Store(0)
	busy.Unlock()

	r.eventually("the loop to catch up", func() bool { return polls.Load() > 10 })
	if status := r.agent.Status(); status.Budget.Rules != 0 || len(status.Problems) > 0 {
		t.Errorf("half a file was read: %d rules, and the problems %v", status.Budget.Rules, status.Problems)
	}
	finishBudget()
	finishModel()
	r.awaitBudget(8, 900)
	r.awaitModel(next)
}

// beginSave writes the head of a file in place, and leaves it open.
func (r *rig) beginSave(path string, head, tail []byte) (finish func()) {
	file, err := os.Create(path)
	must(r, err)
	_, err = file.Write(head)
	must(r, err)
	return func() {
		_, err := file.Write(tail)
		must(r, errors.Join(err, file.Close()))
	}
}
