package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"coppice/internal/programs"
)

// usePrograms puts new builds first on PATH, and keeps them away from the user's own key and state.
func usePrograms(b *testing.B) {
	b.Setenv("PATH", programs.Build(b)+":"+os.Getenv("PATH"))
	b.Setenv("XDG_CONFIG_HOME", b.TempDir())
	b.Setenv("XDG_STATE_HOME", b.TempDir())
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "COPPICE_") || strings.HasPrefix(name, "NATS_") {
			b.Setenv(name, "") // restores it afterwards
			must(b, os.Unsetenv(name))
		}
	}
}

// coppice runs a command, and returns its CPU time and peak memory. GNU time
// measures those, since a child of this process would inherit this process's peak.
func coppice(b *testing.B, format string, values ...any) (seconds, megabytes float64) {
	b.Helper()
	var log bytes.Buffer
	command := exec.Command("time", append([]string{"-f", "\n%U %S %M", "coppice"}, words(format, values...)...)...)
	command.Stderr = &log
	if err := command.Run(); err != nil {
		b.Fatalf("%v: %v\n%s", command.Args[3:], err, &log)
	}
	var user, system, kilobytes float64
	logged := strings.Split(strings.TrimSpace(log.String()), "\n")
	_, err := fmt.Sscan(logged[len(logged)-1], &user, &system, &kilobytes)
	must(b, err)
	return user + system, kilobytes / 1024
}

// timed runs a command once, as later commands build on what it did.
func timed(b *testing.B, name, format string, values ...any) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		if b.N > 1 {
			b.Fatal("run with -benchtime 1x")
		}
		seconds, megabytes := coppice(b, format, values...)
		b.ReportMetric(seconds, "cpu-s")
		b.ReportMetric(megabytes, "peak-MB")
	})
}

// kinds says how each kind of model is trained, and what it runs on.
var kinds = []struct{ name, train, labelled, input, chip string }{
	{"tree", "tree table.csv --label label", "table.csv", "table.csv", "tofino1"},
	{"packets", "tree captures", "captures", "traffic.pcap", "tofino1"},
	{"flows", "tree captures --packets 8", "captures", "traffic.pcap", "tofino1"},
	{"mlp", "mlp table.csv --label label", "table.csv", "table.csv", "tofino2"},
	{"cnn", "cnn captures", "captures", "traffic.pcap", "tofino2"},
	{"cascade", "cascade captures", "captures", "traffic.pcap", "tofino2"},
	{"novelty", "novelty table.csv --label label", "table.csv", "table.csv", "tofino2"},
}

func BenchmarkModels(b *testing.B) {
	usePrograms(b)
	eachSize(b, func(b *testing.B, s size) {
		s.writeTable(b, "table.csv")
		const generate = "generate %s --mixed %s --packets %d --seed %d"
		coppice(b, generate, "captures", "traffic.pcap", s.packets, *seed)
		timed(b, "generate", generate, "more", "more.pcap", s.packets, *seed+1)
		timed(b, "features", "features captures --packets 8")
		for _, kind := range kinds {
			b.Run(kind.name, func(b *testing.B) {
				timed(b, "train", "train %s --seed %d -o model.json", kind.train, *seed)
				timed(b, "eval", "eval model.json %s --chip %s", kind.labelled, kind.chip)
				useModel(b, kind.input, kind.chip)
			})
		}
		b.Run("dryad", func(b *testing.B) {
			s.writeDryadTree(b, "dryad.json")
			timed(b, "import", "import dryad.json -o model.json")
			timed(b, "paper", "plan model.json --paper --stages 8")
			timed(b, "sweep", "plan model.json --sweep -o sweep.svg")
			useModel(b, "traffic.pcap", "tofino1")
		})
	})
}

func useModel(b *testing.B, input, chip string) {
	timed(b, "plan", "plan model.json --chip %s", chip)
	timed(b, "compile", "compile model.json --chip %s --arch tna -o build", chip)
	if _, err := exec.LookPath("p4c"); err == nil {
		// The time is nearly all the P4 compiler's, and it takes minutes for a Tofino.
		timed(b, "bundle", "bundle model.json --chip bmv2 -o programs.zip")
	}
	timed(b, "replay", "replay model.json %s --chip %s", input, chip)
	timed(b, "drift", "drift model.json %s --window 1000 --html drift.html", input)
	b.Run("agent", func(b *testing.B) { adaptOnOneCore(b, chip) })
}
