package bench

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"coppice/agent"
	"coppice/cmd/internal/lab"
	"coppice/internal/programs"
	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
)

// BenchmarkFleet times the operator's commands. The agents and the server run
// in this process, so they take their share of the time but not of the memory.
func BenchmarkFleet(b *testing.B) {
	usePrograms(b)
	eachSize(b, func(b *testing.B, s size) {
		url := natstest.New(b).URL()
		key, secret, err := fleet.NewKey()
		must(b, err)
		must(b, os.WriteFile("secret.key", secret, 0o600))
		b.Setenv("COPPICE_NATS", url)
		b.Setenv("COPPICE_KEY", "secret.key")
		coppice(b, "setup")
		switches, err := lab.Start(url, key.Public, s.switches, func(_ int, config *agent.Config) { config.Budget.Stages = 5 })
		must(b, err)
		defer switches.Close()
		operator, err := fleet.Operate(fleet.OperatorConfig{Connection: fleet.Connection{URL: url}, Key: key})
		must(b, err)
		defer operator.Close()
		must(b, switches.AwaitReports(b.Context(), operator))
		usual.writeDryadTree(b, "model.json")
		var names []string
		for _, each := range switches.Switches {
			names = append(names, each.Name)
		}
		reportAnHour(b, fleet.LinkConfig{URL: url, Trust: fleet.Trust{AllowUnsigned: true}}, names)

		timed(b, "keygen", "keygen -o other.key")
		timed(b, "completion", "completion bash")
		timed(b, "setup", "setup")
		timed(b, "permissions", "permissions %s", names[0])
		timed(b, "dry-run", "push model.json --all --dry-run")
		timed(b, "push", "push model.json --all")
		timed(b, "budget", "budget --all --rules 2000")
		timed(b, "status", "status")
		timed(b, "drift", "drift --html drift.html")
		b.Run("exporter", func(b *testing.B) { firstScrape(b, names[s.switches-1]) })
		b.Run("watch", func(b *testing.B) { watchAll(b, s.switches) })
		timed(b, "samples", "samples -o samples.csv")
		timed(b, "resign", "resign")
		timed(b, "unassign", "unassign --all")
		timed(b, "rollback", "rollback")
		timed(b, "history", "history")
		timed(b, "forget", "forget %s", names[0])
		timed(b, "demo", "demo --switches %d", s.switches)
	})
}

// firstScrape lasts from the exporter's start until it serves the figures of a switch.
func firstScrape(b *testing.B, name string) {
	address := "127.0.0.1:" + programs.FreePort(b)
	exporter := background(b, words("coppice exporter --listen %s", address))
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(5 * time.Millisecond) {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			continue // not listening yet
		}
		page, err := io.ReadAll(response.Body)
		must(b, err)
		must(b, response.Body.Close())
		if bytes.Contains(page, []byte(name)) {
			reportPeak(b, exporter)
			return
		}
	}
	b.Fatalf("the exporter never served %s", name)
}
