package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/simulator"
	"coppice/traffic/packet"
	"coppice/transport/device"
)

// EchoDevice is a device that takes packets from its controller.
type EchoDevice interface {
	device.Device
	device.PacketPort
}

const (
	// inFlight is small enough for BMv2's queues, which drop what does not fit.
	inFlight = 48
	// echoTimeout is how long a device may send nothing back.
	echoTimeout = 10 * time.Second
	// shortestFrame is an Ethernet header: a device takes nothing shorter.
	shortestFrame = 14
)

// ErrInUse means that loading a program would cut the device's traffic.
var ErrInUse = errors.New("the device runs a program that forwards traffic")

// CheckIdle fails unless the device has no program, or one of Coppice's that forwards nothing.
func CheckIdle(ctx context.Context, dev device.Device) error {
	running, err := dev.Program(ctx)
	switch {
	case errors.Is(err, device.ErrNoProgram):
		return nil
	case errors.Is(err, device.ErrForeignProgram):
		return ErrInUse
	case err != nil:
		return err
	}
	portMap := slices.IndexFunc(running.Steps, func(s program.Step) bool { return s.Host && s.Table != "" })
	if portMap < 0 {
		return ErrInUse // a guest in the operator's own program
	}
	table := running.TableIndex(running.Steps[portMap].Table)
	held, err := dev.Read(ctx, table)
	if err == nil && slices.ContainsFunc(held[table], func(e program.Entry) bool { return len(e.Args) > 0 }) {
		return ErrInUse // an entry names a port to forward to
	}
	return err
}

// Remote is a device that sends each packet from its CPU port back with its verdict.
type Remote struct {
	device  EchoDevice
	program *program.Program
	port    uint32
}

// Attach replaces a device's program, and installs a plan. Closing the Remote closes the device.
func Attach(ctx context.Context, dev EchoDevice, pipeline device.Pipeline, plan *compiler.Plan, cpuPort uint32) (*Remote, error) {
	ports := []uint32{cpuPort}
	_, err := load(ctx, dev, pipeline, plan, compiler.Settings{EchoPorts: ports, FeaturePorts: ports})
	if err != nil {
		return nil, err
	}
	return &Remote{device: dev, program: plan.Program, port: cpuPort}, nil
}

// Close implements Target.
func (r *Remote) Close() error { return r.device.Close() }

// flight is a packet that was sent. Its echo is nil until it is back.
type flight struct {
	frame []byte
	echo  []uint32
}

// exchange is one Run.
type exchange struct {
	echoes <-chan []byte
	layout packet.Layout
	each   func(echo []uint32) error
	// flights holds the packets from number done on.
	flights []flight
	done    int
}

// Run implements Target.
func (r *Remote) Run(ctx context.Context, in *Input, each func(echo []uint32) error) error {
	x := exchange{echoes: r.device.Packets(), layout: packet.LayoutOf(r.program, r.program.Echo), each: each}
	most := inFlight
	if r.program.Loops() && in.Model.Flow != nil {
		most = 1 // a flow's next packet must not overtake one that loops
	}
	for arriving, err := range in.Packets(r.program, r.port) {
		if err == nil {
			err = r.send(ctx, &x, arriving)
		}
		if err == nil {
			err = x.await(ctx, most-1)
		}
		if err != nil {
			return err
		}
	}
	return x.await(ctx, 0)
}

func (r *Remote) send(ctx context.Context, x *exchange, arriving simulator.Input) error {
	if arriving.Sources != nil || arriving.Port != r.port {
		return fmt.Errorf("no packet from the CPU port has the header values of row %d, so only the simulator can run it", x.done+len(x.flights))
	}
	if len(arriving.Frame) < shortestFrame {
		x.flights = append(x.flights, flight{echo: make([]uint32, len(x.layout))})
		return nil
	}
	x.flights = append(x.flights, flight{frame: unpadded(slices.Clone(arriving.Frame))})
	return r.device.SendPacket(ctx, arriving.Frame)
}

// unpadded drops the zeros with which a device may have filled a short frame.
func unpadded(frame []byte) []byte { return bytes.TrimRight(frame, "\x00") }

// await passes on echoes until at most that many packets are outstanding.
func (x *exchange) await(ctx context.Context, outstanding int) error {
	for {
		for ; len(x.flights) > 0 && x.flights[0].echo != nil; x.flights, x.done = x.flights[1:], x.done+1 {
			if err := x.each(x.flights[0].echo); err != nil {
				return err
			}
		}
		if len(x.flights) <= outstanding {
			return nil
		}
		select {
		case frame := <-x.echoes:
			x.match(frame)
		case <-time.After(echoTimeout):
			return fmt.Errorf("packet %d did not come back within %v; check the device's CPU port and MTU", x.done, echoTimeout)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// match goes by content, since a packet that loops is overtaken by those that do not.
func (x *exchange) match(echoed []byte) {
	if len(echoed) < x.layout.Bytes() {
		return
	}
	frame := unpadded(echoed[x.layout.Bytes():])
	if i := slices.IndexFunc(x.flights, func(f flight) bool { return f.echo == nil && bytes.Equal(f.frame, frame) }); i >= 0 {
		x.flights[i].echo = make([]uint32, len(x.layout))
		x.layout.Read(echoed, x.flights[i].echo)
	}
}
