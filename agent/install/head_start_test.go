package install_test

import (
	"context"
	"errors"
	"testing"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/transport/device"
)

// readCounter is a device that counts the entries read from it.
type readCounter struct {
	device.Device
	read int
}

func (r *readCounter) Read(ctx context.Context, tables ...int) (program.Entries, error) {
	entries, err := r.Device.Read(ctx, tables...)
	for _, table := range entries {
		r.read += len(table)
	}
	return entries, err
}

func TestLaterUpdatesReadTheTablesOnce(t *testing.T) {
	plans := family(t, 3, 60, resources.Budget{})
	r := newRig(t, simulator.Options{}, plans[0], nil)
	r.allowed = plans
	installer, counter := r.installer(nil), &readCounter{Device: r}
	apply(t, installer, plans[1])
	installer.Device = counter
	apply(t, installer, plans[2])
	inUpdate := counter.read
	if _, err := counter.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	const selectorReads = 2
	if held := counter.read - inUpdate; inUpdate != held+selectorReads {
		t.Errorf("the update read %d entries of %d", inUpdate, held)
	}
}

func TestBankThatWentLiveOnAnEmptyDeviceIsNotTakenForTheSpare(t *testing.T) {
	plans := family(t, 3, 12, resources.Budget{Stages: 3})
	r := newRig(t, simulator.Options{}, plans[0], nil)
	installer := r.installer(nil)
	err := r.Load(t.Context(), device.Pipeline{Program: plans[0].Program})
	if err = errors.Join(err, installer.Prepare(t.Context(), plans[0], simtest.Settings())); err != nil {
		t.Fatal(err)
	}
	apply(t, r.installer(nil), plans[0])
	r.probes, r.allowed = probesOf(plans, 5), []*compiler.Plan{plans[0], plans[2]}
	if apply(t, installer, plans[2]); r.running() != plans[2] {
		t.Error("the plan does not run")
	}
}

func TestUpdateAfterAnotherWriter(t *testing.T) {
	plans := family(t, 4, 12, resources.Budget{Stages: 3})
	old, live, others, next := plans[0], plans[1], plans[2], plans[3]
	prepare := func(r *rig) {
		if err := r.installer(nil).Prepare(t.Context(), others, simtest.Settings()); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		meddle func(r *rig)
		wanted *compiler.Plan
	}{
		"spare bank changed":             {prepare, next},
		"the plan that it held replaced": {prepare, old},
		"banks flipped":                  {func(r *rig) { apply(t, r.installer(nil), old) }, next},
		"live bank changed": {func(r *rig) {
			apply(t, r.installer(nil), old)
			apply(t, r.installer(nil), others)
		}, live},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, simulator.Options{}, old, probesOf(plans, 5))
			r.allowed = plans
			installer := r.installer(nil)
			apply(t, installer, live)
			c.meddle(r)
			r.allowed = []*compiler.Plan{r.running(), c.wanted}
			apply(t, installer, c.wanted)
			simtest.CheckSwitch(t, r.Switch, c.wanted, treetest.BoundaryRows(c.wanted.Model, 1))
		})
	}
}
