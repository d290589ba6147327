package install_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
	"coppice/simulator/replay"
	"coppice/simulator/simtest"
	"coppice/transport/device"
)

// tree has so many classes that an answer made of two trees is unlikely to be either's.
func tree(seed uint64, leaves int) *model.Model {
	return treetest.Grow(seed, treetest.Spec{Features: treetest.Carried(16, 16, 8, 4), Classes: 40, Leaves: leaves, MaxDepth: 16})
}

func find(t testing.TB, request search.Request) *compiler.Plan {
	t.Helper()
	result, err := search.Run(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return result.Best
}

// family returns plans for different trees that share a program, any two side by side.
func family(t testing.TB, count, leaves int, budget resources.Budget) []*compiler.Plan {
	plans := []*compiler.Plan{find(t, search.Request{Model: tree(0, leaves), Budget: budget})}
	half := map[string]int{}
	for _, table := range plans[0].Program.Tables {
		half[table.Name] = table.Size / 2
	}
	for seed := 1; seed < count; seed++ {
		plans = append(plans, find(t, search.Request{Model: tree(uint64(seed), leaves), Budget: budget, Shape: plans[0].Program, Capacity: half}))
	}
	return plans
}

// probe is a packet and the row that it carries.
type probe struct {
	row []uint32
	in  simulator.Input
}

func probesOf(plans []*compiler.Plan, each int) (probes []probe) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, plan := range plans {
		rows := treetest.BoundaryRows(plan.Model, 1)
		for range each {
			row := rows[random.IntN(len(rows))]
			probes = append(probes, probe{row, replay.NewRowPackets(plan.Model, plan.Program, simtest.InPort).Packet(row)})
		}
	}
	return probes
}

var errFault = errors.New("injected fault")

// rig is a device that applies writes one at a time, in a random order. After each
// it sends all its probes, which must all get the answers of one allowed plan.
type rig struct {
	*simulator.Switch
	t       *testing.T
	random  *rand.Rand
	probes  []probe
	allowed []*compiler.Plan
	// failIn counts down the writes before a fault. The write at fault is applied if failsAfter is set.
	failIn     int
	failsAfter bool
}

func newRig(t *testing.T, options simulator.Options, first *compiler.Plan, probes []probe) *rig {
	r := &rig{Switch: simulator.New(options), t: t, random: rand.New(rand.NewPCG(2, 2)), failIn: -1}
	if err := r.Load(t.Context(), device.Pipeline{Program: first.Program}); err != nil {
		t.Fatal(err)
	}
	apply(t, &install.Installer{Device: r.Switch}, first)
	r.probes, r.allowed = probes, []*compiler.Plan{first}
	return r
}

func (r *rig) Write(ctx context.Context, writes []device.Write) error {
	for _, i := range r.random.Perm(len(writes)) {
		faulty := r.failIn == 0
		if r.failIn--; faulty && !r.failsAfter {
			return errFault
		}
		if err := r.Switch.Write(ctx, writes[i:i+1]); err != nil {
			return err
		}
		if r.running() == nil {
			r.t.Fatalf("after a write to table %d, packets get the answers of no single plan", writes[i].Table)
		}
		if faulty {
			return errFault
		}
	}
	return nil
}

// running returns the last allowed plan that explains every probe, or nil.
func (r *rig) running() *compiler.Plan {
	left := slices.Clone(r.allowed)
	var out simulator.Output
	for _, p := range r.probes {
		if err := r.Process(p.in, &out); err != nil || out.Dropped {
			return nil
		}
		left = slices.DeleteFunc(left, func(plan *compiler.Plan) bool { return plan.Model.Tree.Classify(p.row) != out.Classes[0] })
	}
	if len(left) == 0 {
		return nil
	}
	return left[len(left)-1]
}

// installer steps through prunings of a model, and lets the rig know them. Packets of one round need no time to drain.
func (r *rig) installer(m *model.Model) *install.Installer {
	return &install.Installer{Device: r, Drain: time.Nanosecond, Smaller: func(ctx context.Context, capacity map[string]int) (*compiler.Plan, error) {
		result, err := search.Run(ctx, search.Request{Model: m, Shape: r.allowed[0].Program, Capacity: capacity})
		if err != nil {
			return nil, err
		}
		r.allowed = slices.Insert(r.allowed, 0, result.Best)
		return result.Best, nil
	}}
}

func apply(t testing.TB, installer *install.Installer, plan *compiler.Plan) install.Report {
	t.Helper()
	report, err := installer.Apply(t.Context(), plan, simtest.Settings())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// largestTable returns the name of the tree's table in which the plans have most entries, and how many each has.
func largestTable(t *testing.T, plans ...*compiler.Plan) (name string, sizes []int) {
	most := 0
	for table, spec := range plans[0].Program.Tables {
		var these []int
		for _, plan := range plans {
			entries, err := plan.Entries(0, simtest.Settings())
			if err != nil {
				t.Fatal(err)
			}
			these = append(these, len(entries[table]))
		}
		if spec.Banking == "keyed" && !strings.HasPrefix(spec.Name, "histogram") && slices.Min(these) > most {
			name, sizes, most = spec.Name, these, slices.Min(these)
		}
	}
	return name, sizes
}
