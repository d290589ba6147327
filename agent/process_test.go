package agent_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"coppice/agent"
)

// configVariable makes the test binary an agent, which can be killed.
const configVariable = "COPPICE_TEST_AGENT"

// childConfig is the part of a Config that a process gets.
type childConfig struct {
	Name, StateDir, NATS, Device string
	Keys                         []string
}

func TestMain(m *testing.M) {
	if text := os.Getenv(configVariable); text == "" {
		m.Run()
	} else if err := runChild(text); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runChild(text string) error {
	var given childConfig
	unreadable := json.Unmarshal([]byte(text), &given)
	config := agent.DefaultConfig()
	config.Name, config.StateDir, config.NATS.URL, config.Trust.Keys = given.Name, given.StateDir, given.NATS, given.Keys
	config.Device.Address, config.Host.PortMap, config.Budget.Stages = given.Device, agent.PortMap{0: 1}, 6
	a, err := agent.New(config, agent.Options{Log: slog.New(slog.NewTextHandler(os.Stderr, nil))})
	if err = cmp.Or(unreadable, err); err != nil {
		return err
	}
	ctx, orphaned := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		orphaned()
	}()
	return a.Run(ctx)
}

// listen puts the device on a loopback port.
func (r *rig) listen() string {
	if r.config.Device.Address == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(r, err)
		go r.device.Serve(listener) //nolint:errcheck // it returns nil at Close
		r.config.Device.Address = listener.Addr().String()
	}
	return r.config.Device.Address
}

// spawn runs the agent as a process, behind any wrapper, and returns the means to kill -9 it.
func (r *rig) spawn(wrapper ...string) (kill func()) {
	config, err := json.Marshal(childConfig{r.config.Name, r.config.StateDir, r.config.NATS.URL, r.listen(), r.config.Trust.Keys})
	must(r, err)
	self, err := os.Executable()
	must(r, err)
	words := append(slices.Clip(wrapper), self)
	command := exec.Command(words[0], words[1:]...)
	command.Env, command.Stderr = append(os.Environ(), configVariable+"="+string(config)), r.Output()
	_, err = command.StdinPipe()
	must(r, cmp.Or(err, command.Start()))
	kill = sync.OnceFunc(func() {
		_ = command.Process.Kill()
		if _ = command.Wait(); command.ProcessState.Exited() {
			r.Errorf("the agent had ended by itself: %v", command.ProcessState)
		}
	})
	r.Cleanup(kill)
	return kill
}
