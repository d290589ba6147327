package agent_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"coppice/agent"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/traffic/packet"
	"coppice/transport/fleet"
)

// patience is long, for loaded machines. No passing test waits for it.
const patience = 2 * time.Minute

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// tree is a model and its file.
type tree struct {
	*model.Model
	file   []byte
	digest string
}

func grow(tb testing.TB, seed uint64, leaves int) tree {
	return treeOf(tb, treetest.Grow(seed, treetest.Spec{Leaves: leaves}))
}

func treeOf(tb testing.TB, m *model.Model) tree {
	file, err := m.Encode()
	must(tb, err)
	return tree{m, file, fleet.BlobOf(file).Digest}
}

// input is a packet with a row's values, arriving on port 0.
func (m tree) input(row []uint32) simulator.Input {
	var values packet.Values
	for i, feature := range m.Features {
		values[feature.Header.Index()] = row[i]
	}
	return simulator.Input{Frame: packet.Append(nil, &packet.Values{packet.Protocol: packet.ProtocolUDP}), Sources: &values}
}

// rig is an agent, and a simulated switch that it reaches over P4Runtime.
type rig struct {
	testing.TB
	config  agent.Config
	options agent.Options
	device  *server.Server
	dir     string

	agent   *agent.Agent
	changed chan struct{}
	stop    func()
}

func newRig(tb testing.TB, device server.Options) *rig {
	r := &rig{TB: tb, config: agent.DefaultConfig(), device: server.New(device), dir: tb.TempDir(), changed: make(chan struct{}, 1)}
	tb.Cleanup(r.device.Close)
	r.config.Name, r.config.StateDir = "leaf1.example.net", r.path("state")
	r.config.Device.Poll, r.config.Device.Drain = 20*time.Millisecond, time.Millisecond
	r.config.Host.PortMap = agent.PortMap{0: 1}
	r.options = agent.Options{Dialer: r.device.Dial, OnStatus: func(fleet.Status) {
		select {
		case r.changed <- struct{}{}:
		default:
		}
	}}
	if _, isTest := tb.(*testing.T); isTest {
		r.options.Log = slog.New(slog.NewTextHandler(tb.Output(), nil))
	}
	return r
}

// alone is a rig with a local model and a budget file.
func alone(tb testing.TB, m tree, budget string) *rig {
	r := newRig(tb, server.Options{})
	r.useFiles(m, budget)
	return r
}

func (r *rig) useFiles(m tree, budget string) {
	r.config.Model.File, r.config.BudgetFile = r.path("model.json"), r.path("budget.toml")
	r.setModel(m.file)
	r.setBudget(budget)
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) setModel(file []byte) { must(r, renameio.WriteFile(r.config.Model.File, file, 0o600)) }

func (r *rig) setBudget(text string) { must(r, os.WriteFile(r.config.BudgetFile, []byte(text), 0o600)) }

func (r *rig) start() *rig {
	r.Helper()
	a, err := agent.New(r.config, r.options)
	must(r, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := a.Run(ctx); err != nil {
			r.Error(err)
		}
	})
	r.agent, r.stop = a, func() { cancel(); running.Wait() }
	r.Cleanup(r.stop)
	return r
}

// await returns the first status that passes a test.
func (r *rig) await(what string, holds func(fleet.Status) bool) fleet.Status {
	r.Helper()
	for deadline := time.After(patience); ; {
		status := r.agent.Status()
		if holds(status) {
			return status
		}
		select {
		case <-r.changed:
		case <-deadline:
			text, _ := json.MarshalIndent(status, "", " ")
			r.Fatalf("waited in vain for %s; the status is %s", what, text)
		}
	}
}

func sound(status fleet.Status) bool {
	return status.Running != nil && status.Activity == "" && !slices.ContainsFunc(status.Problems, func(p fleet.Problem) bool { return !p.Warning })
}

func (r *rig) awaitModel(m tree) fleet.Status {
	r.Helper()
	return r.await("the model", func(s fleet.Status) bool { return sound(s) && s.Running.Model == m.digest })
}

func (r *rig) awaitBudget(stages, rules int) fleet.Status {
	r.Helper()
	return r.await("the budget", func(s fleet.Status) bool { return sound(s) && s.Budget.Stages == stages && s.Budget.Rules == rules })
}

func problem(status fleet.Status, code fleet.Code) *fleet.Problem {
	if at := slices.IndexFunc(status.Problems, func(p fleet.Problem) bool { return p.Code == code }); at >= 0 {
		return &status.Problems[at]
	}
	return nil
}

func (r *rig) awaitProblem(code fleet.Code) fleet.Status {
	r.Helper()
	return r.await("the problem "+string(code), func(s fleet.Status) bool { return problem(s, code) != nil })
}

// expectAnswers sends packets at and beside every threshold, and returns how many of each class there were.
func (r *rig) expectAnswers(m tree) map[string]uint64 {
	r.Helper()
	var out simulator.Output
	counts := map[string]uint64{}
	for _, row := range treetest.BoundaryRows(m.Model, 1) {
		must(r, r.device.Process(m.input(row), &out))
		want := m.Tree.Classify(row)
		if out.Classes[0] != want || out.Dropped || out.Port != 1 {
			r.Fatalf("row %v got class %d on port %d (dropped: %v), want class %d on port 1", row, out.Classes[0], out.Port, out.Dropped, want)
		}
		counts[m.Tasks[0].Classes[want]]++
	}
	return counts
}

// awaitRunning is awaitModel for an agent that may be busy, or have problems.
func (r *rig) awaitRunning(m tree) fleet.Status {
	r.Helper()
	return r.await("the model", func(s fleet.Status) bool { return s.Running != nil && s.Running.Model == m.digest })
}

// eventually is await for what no status shows.
func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s", what)
		}
	}
}
