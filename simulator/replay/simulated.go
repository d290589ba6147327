package replay

import (
	"context"
	"errors"
	"fmt"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/program"
	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/transport/device"
	"coppice/transport/p4rt"
)

// Target is a switch that runs a plan.
type Target interface {
	// Run sends the input and passes on, in its order, the values of each packet's program.Echo fields.
	Run(ctx context.Context, in *Input, each func(echo []uint32) error) error
	Close() error
}

// The simulator's packets come in by one port and leave by another.
const (
	inPort  = 0
	outPort = 1
)

// Simulated is a simulator that was loaded and filled over P4Runtime.
type Simulated struct {
	Engine   *simulator.Engine
	Settings compiler.Settings
	// Bank is the live one.
	Bank int

	server  *server.Server
	client  *p4rt.Client
	program *program.Program
}

// Simulate starts a simulator in this process, and installs a plan.
func Simulate(ctx context.Context, plan *compiler.Plan, options simulator.Options) (*Simulated, error) {
	s := &Simulated{
		server:   server.New(server.Options{Switch: simulator.New(options)}),
		Settings: Settings(plan.Model, inPort, outPort), program: plan.Program,
	}
	var err error
	if s.client, err = p4rt.Dial("simulator", p4rt.Options{Dialer: s.server.Dial}); err != nil {
		s.server.Close()
		return nil, err
	}
	if s.Bank, err = load(ctx, s.client, device.Pipeline{Program: plan.Program}, plan, s.Settings); err == nil {
		s.Engine, err = s.server.Switch().Running()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func load(ctx context.Context, dev device.Device, pipeline device.Pipeline, plan *compiler.Plan, settings compiler.Settings) (bank int, err error) {
	if err := dev.Load(ctx, pipeline); err != nil {
		return 0, fmt.Errorf("loading the program: %w", err)
	}
	report, err := (&install.Installer{Device: dev}).Apply(ctx, plan, settings)
	return report.Bank, err
}

// cancelEvery is how many packets pass between looks at the context.
const cancelEvery = 4096

// Run implements Target.
func (s *Simulated) Run(ctx context.Context, in *Input, each func(echo []uint32) error) error {
	var out simulator.Output
	var echo []uint32
	sent := 0
	for arriving, err := range in.Packets(s.program, inPort) {
		if sent++; err == nil && sent%cancelEvery == 0 {
			err = ctx.Err()
		}
		if err == nil {
			err = s.Engine.Process(arriving, &out)
		}
		if err == nil {
			echo = out.AppendEcho(echo[:0])
			err = each(echo)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// NoSlot counts the packets whose flow found its slot taken.
func (s *Simulated) NoSlot() uint64 {
	if counter := s.program.CounterIndex(flow.NoSlotCounter); counter >= 0 {
		return s.Engine.Counted(counter)
	}
	return 0
}

// Close implements Target.
func (s *Simulated) Close() error {
	defer s.server.Close()
	return s.client.Close()
}
