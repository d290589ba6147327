// Package lab runs a fleet inside one process: real agents, each with its own
// NATS connection and its own simulated switch behind P4Runtime.
package lab

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"coppice/agent"
	"coppice/simulator/server"
	"coppice/transport/fleet"
)

// Packets enter each switch by InPort, which may carry features, and leave by OutPort.
const (
	InPort  = 0
	OutPort = 1
)

// Switch is a simulated switch and its agent.
type Switch struct {
	*server.Server
	Name  string
	Agent *agent.Agent
}

// Lab is a running fleet.
type Lab struct {
	Switches []Switch

	stop   context.CancelFunc
	agents sync.WaitGroup
}

// Start runs switches whose agents trust a key. Their names sort by number, and configure may change each one's settings.
func Start(url, publicKey string, switches int, configure func(number int, config *agent.Config)) (*Lab, error) {
	ctx, stop := context.WithCancel(context.Background())
	lab := &Lab{stop: stop}
	// Hundreds of adaptations at once would hold gigabytes, and keep each other's calls waiting past their deadlines.
	turns := semaphore.NewWeighted(int64(4 * runtime.GOMAXPROCS(0)))
	for number := range switches {
		config := agent.DefaultConfig()
		config.Name = fmt.Sprintf("switch%0*d", len(fmt.Sprint(switches)), number+1)
		config.NATS.URL, config.Trust.Keys = url, []string{publicKey}
		config.Device.Kind = agent.Simulator
		config.Host.PortMap, config.Host.FeaturePorts = agent.PortMap{InPort: OutPort}, []uint32{InPort}
		configure(number, &config)
		device := server.New(server.Options{})
		a, err := agent.New(config, agent.Options{Dialer: device.Dial, Turns: turns})
		lab.Switches = append(lab.Switches, Switch{device, config.Name, a})
		if err != nil {
			lab.Close()
			return nil, err
		}
		lab.agents.Go(func() { _ = a.Run(ctx) }) // it reports through its status
	}
	return lab, nil
}

// AwaitReports returns once every agent has told the fleet its budget.
func (l *Lab) AwaitReports(ctx context.Context, operator *fleet.Operator) error {
	// A Roster would hear a status before the next command can read it.
	for waiting := slices.Clone(l.Switches); ; {
		members, err := operator.Members(ctx)
		if err != nil {
			return err
		}
		probed := map[string]bool{}
		for _, member := range members {
			probed[member.Switch] = member.Available.Chip != ""
		}
		if waiting = slices.DeleteFunc(waiting, func(s Switch) bool { return probed[s.Name] }); len(waiting) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s has not reported: %w", waiting[0].Name, ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Close stops the agents and then the switches.
func (l *Lab) Close() {
	l.stop()
	l.agents.Wait()
	for _, s := range l.Switches {
		s.Close()
	}
}
