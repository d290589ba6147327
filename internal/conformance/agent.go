//go:build conformance

package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/renameio/v2"

	"coppice/model"
	"coppice/resources"
	"coppice/transport/fleet"
)

// Program builds one of the project's commands and returns its path.
func Program(t testing.TB, name string) string {
	path := filepath.Join(t.TempDir(), name)
	if output, err := exec.Command("go", "build", "-o", path, "coppice/cmd/"+name).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

// Agent is a coppice-agent process that takes its model and its budget from files.
type Agent struct {
	t   testing.TB
	dir string
}

// StartAgent hands the switch to an agent whose built-in host echoes InPort. Its compiler
// cache is in cacheDir, or starts empty if that is empty.
func (s *Switch) StartAgent(t testing.TB, m *model.Model, budget, cacheDir string) *Agent {
	kind := "bmv2"
	if s.Chip != resources.BMv2 {
		kind = map[API]string{P4Runtime: "sde", BFRuntime: "bfrt"}[s.API]
	}
	config := TempFile(t, "agent.toml", fmt.Appendf(nil, `name = "bench"
state_dir = "state"
status_file = "status.json"
budget_file = "budget.toml"
model.file = "model.json"
device = { kind = %q, address = %q, poll = "2s" }
host.echo_ports = [%d]
compiler = { cache_dir = %q, ahead = false }
reload.settle = "0s"
`, kind, s.Address, InPort, cacheDir))
	a := &Agent{t, filepath.Dir(config)}
	a.SetModel(m)
	a.SetBudget(budget)
	Must(t, s.Device.Close())
	Start(t, Program(t, "coppice-agent"), "run", "--config", config)
	return a
}

// SetModel replaces the agent's model file.
func (a *Agent) SetModel(m *model.Model) { Must(a.t, m.Save(filepath.Join(a.dir, "model.json"))) }

// SetBudget replaces the agent's budget file.
func (a *Agent) SetBudget(text string) {
	Must(a.t, renameio.WriteFile(filepath.Join(a.dir, "budget.toml"), []byte(text), 0o600))
}

// Status returns the agent's status, which is empty until it has written one.
func (a *Agent) Status() fleet.Status {
	text, err := os.ReadFile(filepath.Join(a.dir, "status.json"))
	if os.IsNotExist(err) {
		return fleet.Status{}
	}
	Must(a.t, err)
	status, err := fleet.DecodeStatus(text)
	Must(a.t, err)
	return status
}

// Await returns the first status that satisfies done, with a model running and the agent idle.
func (a *Agent) Await(done func(fleet.Status) bool) (status fleet.Status) {
	a.t.Helper()
	Eventually(a.t, func() error {
		if status = a.Status(); status.Running != nil && status.Activity == "" && done(status) {
			return nil
		}
		return fmt.Errorf("the agent is still at %+v", status)
	})
	return status
}

// AwaitAdaptation returns the status once the agent has adapted that many times.
func (a *Agent) AwaitAdaptation(count uint64) fleet.Status {
	a.t.Helper()
	return a.Await(func(status fleet.Status) bool { return status.Adaptations >= count })
}
