package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"coppice/agent"
	"coppice/cmd/internal/lab"
	"coppice/model/treetest"
	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
)

// fleetPatience is long, for loaded machines. No passing test waits for it.
const fleetPatience = 3 * time.Minute

// fleetBench is an operator's folder and key, and a fleet of simulated switches.
type fleetBench struct {
	bench
	url, key, public string
	lab              *lab.Lab
}

func newFleet(t *testing.T, switches int, configure func(int, *agent.Config)) *fleetBench {
	t.Parallel()
	f := operateAt(t, natstest.New(t).URL())
	f.start(switches, configure)
	return f
}

func operateAt(t *testing.T, url string) *fleetBench {
	f := &fleetBench{bench: newBench(t), url: url}
	f.key, f.public = f.keygen("signing.key")
	f.eventually("the streams", func() bool { return Main([]string{"setup", "--nats", url}, nil, io.Discard, io.Discard) == 0 })
	return f
}

func (f *fleetBench) keygen(name string) (path, public string) {
	path = filepath.Join(f.dir, name)
	public, _ = f.exits(0, "keygen", "-o", path)
	return path, strings.TrimSpace(public)
}

func (f *fleetBench) start(switches int, configure func(int, *agent.Config)) {
	var err error
	f.lab, err = lab.Start(f.url, f.public, switches, func(number int, config *agent.Config) {
		config.Budget.Stages = 6
		if configure != nil {
			configure(number, config)
		}
	})
	f.must(err)
	f.Cleanup(f.lab.Close)
	ctx, cancel := context.WithTimeout(f.Context(), fleetPatience)
	defer cancel()
	f.must(f.lab.AwaitReports(ctx, f.operator("")))
}

func (f *fleetBench) operator(author string) *fleet.Operator {
	config, err := keyFlags{Key: f.key}.config(true)
	f.must(err)
	config.URL, config.Author = f.url, author
	operator, err := fleet.Operate(config)
	f.must(err)
	f.Cleanup(operator.Close)
	return operator
}

// tree writes a model, which the fleet knows by the file's name.
func (f *fleetBench) tree(name string, leaves int) string {
	m, path := treetest.Grow(uint64(name[0]), treetest.Spec{Leaves: leaves}), filepath.Join(f.dir, name)
	m.Name = ""
	f.must(m.Save(path))
	return path
}

// signed runs a command with the operator's key, and returns all that it printed.
func (f *fleetBench) signed(code int, args ...string) string {
	f.Helper()
	out, log := f.exits(code, append([]string{args[0], "--nats", f.url, "--key", f.key}, args[1:]...)...)
	return out + log
}

func (f *fleetBench) says(output string, wants ...string) {
	f.Helper()
	for _, want := range wants {
		if !strings.Contains(output, want) {
			f.Errorf("no %q in:\n%s", want, output)
		}
	}
}

func (f *fleetBench) status() (members []fleet.Member) {
	out, _ := f.exits(0, "status", "--json", "--nats", f.url)
	f.must(json.Unmarshal([]byte(out), &members))
	return members
}

// running names each switch's model, with - for none.
func (f *fleetBench) running() string {
	var names []string
	for _, member := range f.status() {
		if names = append(names, "-"); member.Running != nil {
			names[len(names)-1] = member.Running.ModelName
		}
	}
	return strings.Join(names, " ")
}

// runs waits only for the status stream: a command hears a status just before the server has stored it.
func (f *fleetBench) runs(want string) {
	f.Helper()
	f.eventually(fmt.Sprintf("the models %q in place of %q", want, f.running()), func() bool { return f.running() == want })
}

func (f *fleetBench) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(fleetPatience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) || f.Failed() {
			f.Fatalf("waited in vain for %s", what)
		}
	}
}

// background runs a command until the test ends, and returns the means to read what it has printed.
func (f *fleetBench) background(run func(context.Context, console) error) (printed func() string) {
	text := &sharedText{}
	var done sync.WaitGroup
	f.Cleanup(done.Wait)
	done.Go(func() {
		if err := run(f.Context(), console{out: text, log: text}); err != nil {
			f.Error(err)
		}
	})
	return text.String
}

type sharedText struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *sharedText) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(data)
}

func (s *sharedText) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}
