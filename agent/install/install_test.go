package install_test

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/transport/device"
)

func TestOnlyDifferencesAreWritten(t *testing.T) {
	plans := family(t, 2, 60, resources.Budget{})
	r := newRig(t, simulator.Options{}, plans[0], probesOf(plans, 10))
	r.allowed = plans
	restarted := r.installer(nil)
	if report := apply(t, restarted, plans[0]); report.Writes != 0 || report.Live != plans[0] {
		t.Errorf("a restart made %d writes", report.Writes)
	}
	first := apply(t, restarted, plans[1])
	if back := apply(t, restarted, plans[0]); back.Writes != 1 || back.Bank == first.Bank || r.running() != plans[0] {
		t.Errorf("going back to what the spare bank holds took %d writes", back.Writes)
	}
}

func TestFaultAtEveryWrite(t *testing.T) { faultAtEveryWrite(t, 5) }

func faultAtEveryWrite(t *testing.T, leaves int) {
	plans := family(t, 3, leaves, resources.Budget{Stages: 3})
	slices.SortFunc(plans, func(a, b *compiler.Plan) int { return a.Summary.Entries - b.Summary.Entries })
	table, sizes := largestTable(t, plans...)
	probes := probesOf(plans, 5)
	const warm = "with a head start"
	for name, capacity := range map[string]map[string]int{"direct": nil, warm: nil, "with a step": {table: sizes[1] + sizes[2] - 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faults := 0
			for ; ; faults++ {
				// The spare bank holds a third plan, so the update deletes, modifies and inserts.
				r := newRig(t, simulator.Options{Capacity: capacity}, plans[0], probes)
				r.allowed = slices.Clone(plans[:2])
				installer := r.installer(plans[1].Model)
				apply(t, installer, plans[1])
				r.allowed, r.failIn, r.failsAfter = slices.Clone(plans[1:]), faults/2, faults%2 == 1
				if name != warm {
					installer = r.installer(plans[2].Model)
				}
				report, err := installer.Apply(t.Context(), plans[2], simtest.Settings())
				if err == nil {
					if (report.Step != nil) != (capacity != nil) {
						t.Errorf("the step was %v", report.Step)
					}
					break
				}
				if !errors.Is(err, errFault) {
					t.Fatal(err)
				}
				if killed := faults%4 >= 2; killed {
					installer = r.installer(plans[2].Model)
				}
				if apply(t, installer, plans[2]); r.running() != plans[2] || apply(t, installer, plans[2]).Writes != 0 {
					t.Fatalf("no convergence after a fault at write %d", faults/2)
				}
			}
			t.Logf("converged after a fault before and after each of %d writes", faults/2)
		})
	}
}

func TestThousandUpdatesUnderTraffic(t *testing.T) {
	plans := family(t, 7, 30, resources.Budget{})
	probes := probesOf(plans, 20)
	sw := simtest.Start(t, plans[0], simtest.Settings())
	// Update n installs plans[n%len(plans)].
	var begun, finished, sent atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	var traffic sync.WaitGroup
	defer traffic.Wait()
	defer stop()
	progress := make(chan struct{})
	traffic.Go(func() {
		var out simulator.Output
		for ctx.Err() == nil {
			p := probes[sent.Add(1)%int64(len(probes))]
			oldest := finished.Load()
			err := sw.Process(p.in, &out)
			explained := false
			for n := oldest; n <= begun.Load(); n++ {
				explained = explained || plans[n%int64(len(plans))].Model.Tree.Classify(p.row) == out.Classes[0]
			}
			if err != nil || out.Dropped || !explained {
				t.Errorf("in update %d, row %v got class %d, %v", oldest+1, p.row, out.Classes[0], err)
				stop()
			}
			select {
			case progress <- struct{}{}:
			default:
			}
		}
	})
	installer := &install.Installer{Device: sw, Drain: time.Nanosecond}
	for range 1000 {
		apply(t, installer, plans[begun.Add(1)%int64(len(plans))])
		finished.Add(1)
		select {
		case <-progress:
		case <-ctx.Done():
			return
		}
	}
	t.Logf("%d packets", sent.Load())
}

func TestLoopingPacketKeepsItsBankUntilItDrains(t *testing.T) {
	plans := family(t, 3, 3000, resources.Budget{Stages: 3, Rounds: 4, Alpha: new(1.0), TCAMBlocks: []int{3}, SRAMBlocks: []int{24}})
	looped := 0
	for _, p := range probesOf(plans[:1], 12) {
		synctest.Test(t, func(t *testing.T) {
			pause := func() { time.Sleep(install.DefaultDrain / 4) }
			r := newRig(t, simulator.Options{BetweenRounds: pause}, plans[0], nil)
			var out simulator.Output
			var flying sync.WaitGroup
			time.Sleep(time.Second)
			installer := &install.Installer{Device: r.Switch}
			apply(t, installer, plans[0])
			time.Sleep(time.Second)
			defer flying.Wait()
			flying.Go(func() { _ = r.Process(p.in, &out) })
			synctest.Wait()
			apply(t, installer, plans[1])
			apply(t, installer, plans[2])
			if flying.Wait(); out.Classes[0] != plans[0].Model.Tree.Classify(p.row) {
				t.Errorf("a packet of %d rounds got class %d", out.Rounds, out.Classes[0])
			}
			looped += min(out.Rounds-1, 1)
		})
	}
	if looped == 0 {
		t.Error("no packet looped")
	}
}

func TestTableThatFillsEarlyKeepsWhatRuns(t *testing.T) {
	large := find(t, search.Request{Model: tree(0, 300)})
	small := find(t, search.Request{Model: tree(1, 4), Shape: large.Program})
	table, sizes := largestTable(t, large)
	r := newRig(t, simulator.Options{Capacity: map[string]int{table: sizes[0] / 2}}, small, probesOf([]*compiler.Plan{small, large}, 5))
	installer := r.installer(large.Model)
	_, err := installer.Apply(t.Context(), large, simtest.Settings())
	var full *install.FullError
	if !errors.As(err, &full) || !errors.Is(err, device.ErrTableFull) || full.Capacity[table] != sizes[0]/2/2 || r.running() != small {
		t.Fatalf("got %v", err)
	}
	fitting := find(t, search.Request{Model: large.Model, Shape: large.Program, Capacity: full.Capacity})
	r.allowed = append(r.allowed, fitting)
	if apply(t, installer, fitting); r.running() != fitting {
		t.Error("the plan within the learned capacity does not run")
	}
}

func TestProgramWithoutBanksIsChangedInPlace(t *testing.T) {
	first := find(t, search.Request{Model: treetest.Grow(1, treetest.Spec{Leaves: 200}), Paper: true})
	second := find(t, search.Request{Model: treetest.Grow(2, treetest.Spec{Leaves: 200}), Paper: true, Shape: first.Program})
	sw := simtest.Start(t, first, simtest.Settings())
	installer := &install.Installer{Device: sw}
	apply(t, installer, second)
	simtest.CheckSwitch(t, sw, second, treetest.BoundaryRows(second.Model, 1))
	if report := apply(t, installer, second); report.Writes != 0 {
		t.Errorf("%d writes for no change", report.Writes)
	}
}

// spy is a device whose writes pass through a function.
type spy struct {
	*simulator.Switch
	write func(context.Context, []device.Write) error
}

func (s spy) Write(ctx context.Context, writes []device.Write) error { return s.write(ctx, writes) }

func TestBankIsNotFlippedUnlessItReadsBack(t *testing.T) {
	plans := family(t, 2, 30, resources.Budget{})
	r := newRig(t, simulator.Options{}, plans[0], probesOf(plans, 10))
	forgetful := spy{r.Switch, func(ctx context.Context, writes []device.Write) error { return r.Write(ctx, writes[1:]) }}
	_, err := (&install.Installer{Device: forgetful}).Apply(t.Context(), plans[1], simtest.Settings())
	if !errors.Is(err, install.ErrNotAsWritten) || r.running() != plans[0] {
		t.Errorf("got %v", err)
	}
}

func TestSharedEntriesAreAddedBeforeTheyAreDeleted(t *testing.T) {
	plan := family(t, 1, 10, resources.Budget{})[0]
	dropping := func(exempt string) compiler.Settings {
		settings := simtest.Settings()
		settings.Exempt, settings.Policies = []netip.Prefix{netip.MustParsePrefix(exempt)}, map[string]compiler.Policy{}
		for _, class := range plan.Model.Tasks[0].Classes {
			settings.Policies[class] = "drop"
		}
		return settings
	}
	r := newRig(t, simulator.Options{}, plan, probesOf([]*compiler.Plan{plan}, 3))
	for _, exempt := range []string{"192.0.2.0/24", "192.0.0.0/16"} { // both hold the probes' source
		if report, err := r.installer(nil).Apply(t.Context(), plan, dropping(exempt)); err != nil || report.Writes == 0 {
			t.Fatal(report, err)
		}
	}
}

func TestIntactSeesAReboot(t *testing.T) {
	plan := family(t, 1, 10, resources.Budget{})[0]
	sw := simtest.Start(t, plan, simtest.Settings())
	installer := &install.Installer{Device: sw}
	for range 2 {
		apply(t, installer, plan)
		simtest.CheckSwitch(t, sw, plan, treetest.BoundaryRows(plan.Model, 1))
		before, err := installer.Intact(t.Context())
		err = errors.Join(err, sw.Load(t.Context(), device.Pipeline{Program: plan.Program}))
		if after, later := installer.Intact(t.Context()); !before || after || errors.Join(err, later) != nil {
			t.Fatal(before, after, err, later)
		}
	}
}
