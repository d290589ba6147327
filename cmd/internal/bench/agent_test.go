package bench

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"coppice/internal/programs"
	"coppice/transport/fleet"
)

// adaptOnOneCore starts an agent as a busy switch would leave it, with one core and the memory
// limit that it takes for itself in a cgroup of 128 MB. It reports the agent's own times for the
// first install of model.json and for a change to half as many rules, and its peak memory.
func adaptOnOneCore(b *testing.B, chip string) {
	dir, address := b.TempDir(), "127.0.0.1:"+programs.FreePort(b)
	config, budget, status := filepath.Join(dir, "agent.toml"), filepath.Join(dir, "budget.toml"), filepath.Join(dir, "status.json")
	must(b, os.WriteFile(config, []byte("host.feature_ports = [1]"), 0o644))
	must(b, os.WriteFile(budget, []byte("rounds = 4"), 0o644))
	background(b, words("coppice switch --listen %s", address))
	agent := background(b, words("env GOMEMLIMIT=64MiB taskset 1 coppice-agent run --model model.json --chip %s "+
		"--config %s --device %s --budget-file %s --status-file %s --state-dir %s/state", chip, config, address, budget, status, dir))

	first := awaitStatus(b, status, func(s fleet.Status) bool { return s.Running != nil })
	b.ReportMetric(first.Running.AdaptMillis, "install-ms")
	// A network has few forms, and perhaps none with half the entries.
	if first.Running.Plan.Leaves > 1 {
		rules := first.Running.Plan.Entries / 2
		must(b, os.WriteFile(budget, []byte("rounds = 4\nrules = "+strconv.Itoa(rules)), 0o644))
		next := awaitStatus(b, status, func(s fleet.Status) bool { return s.Running != nil && s.Running.Plan.Entries <= rules })
		b.ReportMetric(next.Running.AdaptMillis, "adapt-ms")
	}
	reportPeak(b, agent)
	b.ReportMetric(0, "ns/op")
}

func awaitStatus(b *testing.B, path string, reached func(fleet.Status) bool) fleet.Status {
	var text []byte
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(20 * time.Millisecond) {
		text, _ = os.ReadFile(path) // it appears in time
		if status, err := fleet.DecodeStatus(text); err == nil && reached(status) {
			return status
		}
	}
	b.Fatalf("the agent did not adapt: %s", text)
	return fleet.Status{}
}
