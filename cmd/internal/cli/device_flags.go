package cli

import (
	"context"
	"errors"
	"fmt"

	"coppice/compiler"
	"coppice/compiler/p4c"
	"coppice/resources"
	"coppice/simulator"
	"coppice/simulator/replay"
	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt"
)

// deviceFlags choose between the simulator and a device, for commands that send packets.
type deviceFlags struct {
	Device     string      `group:"Device" placeholder:"HOST:PORT" help:"P4Runtime device to load and use instead of the simulator."`
	DeviceKind p4rt.Target `group:"Device" enum:"bmv2,sde,stratum" default:"bmv2" help:"Kind of P4Runtime server: ${enum}."`
	DeviceID   uint64      `group:"Device" name:"device-id" placeholder:"N" help:"P4Runtime device id (default 0)."`
	CPUPort    uint32      `group:"Device" name:"cpu-port" default:"255" help:"The device's CPU port, as in simple_switch_grpc --cpu-port."`
	Replace    bool        `group:"Device" help:"Load the program even if the device forwards traffic, which then stops."`
	P4C        string      `group:"Device" name:"p4c" placeholder:"PATH" help:"P4 compiler (default: p4c on PATH)."`
	DeviceCA   string      `group:"Device" name:"device-ca" placeholder:"PEM" help:"Use TLS, and verify the device by this authority."`
	DeviceCert string      `group:"Device" placeholder:"PEM" help:"Certificate for mutual TLS."`
	DeviceKey  string      `group:"Device" placeholder:"PEM" help:"Key for mutual TLS."`
}

// start installs a plan that was made for a chip.
func (f deviceFlags) start(ctx context.Context, con console, plan *compiler.Plan, chip resources.ChipName) (replay.Target, error) {
	if f.Device == "" {
		return replay.Simulate(ctx, plan, simulator.Options{Chip: chip})
	}
	client, err := f.dial()
	if err != nil {
		return nil, err
	}
	target, err := f.attach(ctx, con, client, plan, chip)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", f.Device, err), client.Close())
	}
	return target, nil
}

func (f deviceFlags) dial() (client *p4rt.Client, err error) {
	options := p4rt.Options{DeviceID: f.DeviceID}
	if f.DeviceKind != p4rt.BMv2 {
		options.Target = f.DeviceKind
	}
	if f.DeviceCA+f.DeviceCert+f.DeviceKey != "" {
		if options.TLS, err = link.LoadTLS(f.DeviceCA, f.DeviceCert, f.DeviceKey, ""); err != nil {
			return nil, err
		}
	}
	return p4rt.Dial(f.Device, options)
}

func (f deviceFlags) attach(ctx context.Context, con console, client *p4rt.Client, plan *compiler.Plan, chip resources.ChipName) (*replay.Remote, error) {
	if err := client.Primary(ctx); err != nil {
		return nil, err
	}
	if err := replay.CheckIdle(ctx, client); errors.Is(err, replay.ErrInUse) && !f.Replace {
		return nil, fmt.Errorf("%w; add --replace to stop that traffic and use the device", err)
	} else if err != nil && !f.Replace {
		return nil, err
	}
	pipeline := device.Pipeline{Program: plan.Program}
	simulated, err := client.Simulated(ctx)
	if err != nil {
		return nil, err
	}
	if !simulated {
		if f.DeviceKind == p4rt.BMv2 {
			chip = resources.BMv2
		}
		fmt.Fprintf(con.log, "compiling for %s\n", chip)
		built, err := (&p4c.Compiler{Path: f.P4C}).Build(ctx, p4c.Job{Program: plan.Program, Chip: chip})
		if err != nil {
			return nil, err
		}
		pipeline = built.Pipeline
	}
	return replay.Attach(ctx, client, pipeline, plan, f.CPUPort)
}
