//go:build conformance

package cross

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"coppice/internal/conformance"
	"coppice/simulator/server"
	"coppice/transport/fleet"
)

var must = conformance.Must

func TestMain(m *testing.M) { conformance.Main(m) }

// run runs a program in the repository's root, and returns all that it printed.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	command := exec.Command(name, args...)
	command.Dir = ".."
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, output)
	}
	return string(output)
}

func makeCross(t *testing.T, version, arches string) (dist string) {
	dist = t.TempDir()
	run(t, "make", "cross", "VERSION="+version, "ARCHES="+arches, "DIST="+dist)
	return dist
}

// unpack returns the agent in an archive.
func unpack(t *testing.T, dist, arch string) string {
	name := "coppice-agent_1.0_linux_" + arch
	run(t, "tar", "-C", dist, "-xf", filepath.Join(dist, name+".tar.gz"))
	return filepath.Join(dist, name, "usr/bin/coppice-agent")
}

func simulatedSwitch(t *testing.T) (*server.Server, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	device := server.New(server.Options{Quirks: server.PI()})
	go device.Serve(listener) //nolint:errcheck // it returns nil at Close
	t.Cleanup(device.Close)
	return device, listener.Addr().String()
}

// process is a running agent.
type process struct {
	*exec.Cmd
	dir string
}

// start runs an agent, with a budget file of 12 stages and more flags.
func start(t *testing.T, program []string, flags ...string) *process {
	p := &process{dir: t.TempDir()}
	p.setBudget(t, "stages = 12")
	words := append(append(program, strings.Fields("run --config empty.toml --state-dir state --status-file status.json --budget-file budget.toml --port-map 0=1")...), flags...)
	must(t, os.WriteFile(filepath.Join(p.dir, "empty.toml"), nil, 0o600))
	p.Cmd = exec.Command(words[0], words[1:]...)
	p.Dir, p.Stderr = p.dir, t.Output()
	must(t, p.Start())
	t.Cleanup(func() {
		must(t, p.Process.Signal(syscall.SIGTERM))
		must(t, p.Wait())
	})
	return p
}

func (p *process) setBudget(t *testing.T, text string) {
	must(t, os.WriteFile(filepath.Join(p.dir, "budget.toml"), []byte(text), 0o600))
}

func (p *process) await(t *testing.T, holds func(fleet.Status) bool) (status fleet.Status) {
	t.Helper()
	conformance.Eventually(t, func() error {
		text, err := os.ReadFile(filepath.Join(p.dir, "status.json"))
		if status = (fleet.Status{}); err == nil && (json.Unmarshal(text, &status) != nil || status.Running == nil || !holds(status)) {
			return fleet.Problem{Message: "the status is still " + string(text)}
		}
		return err
	})
	return status
}
