//go:build conformance

package conformance

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"coppice/agent"
	"coppice/agent/bundle"
	"coppice/compiler"
	"coppice/compiler/p4c"
	"coppice/compiler/p4c/p4ctest"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/transport/fleet"
)

// The agent builds the routed example around its classifier, and later reloads from a bundle with no compiler.
func TestConformanceAgentAsGuestAndFromABundle(t *testing.T) {
	const host = "../../templates/examples/router_v1model.p4"
	s, dir, m := BMv2(t), t.TempDir(), treetest.Grow(1, treetest.Spec{Leaves: 3000})
	Must(t, s.Device.Close())
	config := agent.DefaultConfig()
	config.StateDir, config.Model.File = filepath.Join(dir, "state"), filepath.Join(dir, "model.json")
	config.Device.Address, config.Device.Interfaces = s.Address, []string{s.interfaces[1]}
	config.Host.Program, config.Budget.Stages = host, 2
	Must(t, m.Save(config.Model.File))

	first := runAgentUntil(t, config, func(s fleet.Status) bool { return s.Running != nil })
	if !first.Guest || first.Budget.Chip != resources.BMv2 || first.Budget.Alpha == nil || *first.Budget.Alpha != 0.9 || len(first.Problems) > 0 {
		t.Errorf("got %+v", first)
	}
	config.Budget.Stages = 8
	if held := runAgentUntil(t, config, func(s fleet.Status) bool { return s.Running != nil }); held.Reloads > 0 || held.Running.ReloadGain == 0 {
		t.Errorf("a guest that may not reload: %d reloads, %+v", held.Reloads, held.Running)
	}

	programs, err := bundle.Build(t.Context(), bundle.Order{
		Compiler: p4ctest.Compiler(), Job: p4c.Job{Chip: resources.BMv2, Host: host}, Built: func(*compiler.Plan) {},
		Models: []*model.Model{m}, Request: search.Request{Budget: resources.Budget{Chip: resources.BMv2}}, Stages: []int{8},
	})
	Must(t, err)
	config.Model.Programs = []string{filepath.Join(dir, "programs.zip")}
	Must(t, os.WriteFile(config.Model.Programs[0], programs, 0o600))
	config.Host, config.Reload.When = agent.HostConfig{Guest: true}, agent.WhenRequired
	last := runAgentUntil(t, config, func(s fleet.Status) bool { return s.Reloads > 0 && s.Running != nil })
	if last.Running.Plan.Quality <= first.Running.Plan.Quality || len(last.Problems) > 0 {
		t.Errorf("got %+v, %v", last.Running, last.Problems)
	}
}

func runAgentUntil(t *testing.T, config agent.Config, holds func(fleet.Status) bool) (status fleet.Status) {
	a, err := agent.New(config, agent.Options{Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = a.Run(ctx) })
	Eventually(t, func() error {
		status = a.Status()
		if holds(status) || slices.ContainsFunc(status.Problems, func(p fleet.Problem) bool { return p.Code == fleet.CompileFailed }) {
			return nil
		}
		return fmt.Errorf("the status is still %+v", status)
	})
	if status.Running == nil {
		t.Fatal(status.Problems)
	}
	return status
}
