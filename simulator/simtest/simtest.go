// Package simtest holds plans to their models on the simulator, for tests.
package simtest

import (
	"bytes"
	"context"
	"slices"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/simulator"
	"coppice/simulator/replay"
	"coppice/transport/device"
)

// TB is the part of testing.TB, and of rapid.T, that this package uses.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Packets arrive on InPort, and Settings sends them to OutPort.
const (
	InPort  = 1
	OutPort = 2
)

// Settings forwards InPort to OutPort, and believes its feature headers.
func Settings() compiler.Settings {
	return compiler.Settings{PortMap: map[uint32]uint32{InPort: OutPort}, FeaturePorts: []uint32{InPort}}
}

// Start returns a switch that runs a plan, and fails any packet whose answer hangs on a tie between entries.
func Start(tb TB, plan *compiler.Plan, settings compiler.Settings) *simulator.Switch {
	tb.Helper()
	sw := simulator.New(simulator.Options{CheckTies: true})
	if err := sw.Load(context.Background(), device.Pipeline{Program: plan.Program}); err != nil {
		tb.Fatalf("loading: %v", err)
	}
	if _, err := (&install.Installer{Device: sw}).Apply(context.Background(), plan, settings); err != nil {
		tb.Fatalf("installing: %v", err)
	}
	return sw
}

// Check sends each row through a plan without flow features, in each bank, and
// compares the verdicts with Plan.Model's. It returns how many rows were classified.
// A row of header features that no packet can have goes past the parser.
func Check(tb TB, plan *compiler.Plan, rows [][]uint32) (classified int) {
	tb.Helper()
	for bank := range 2 {
		entries, err := plan.Entries(bank, replay.Settings(plan.Model, InPort, OutPort))
		if err != nil {
			tb.Fatalf("bank %d: %v", bank, err)
		}
		sw := simulator.New(simulator.Options{CheckTies: true})
		if err := sw.Install(plan.Program, entries); err != nil {
			tb.Fatalf("bank %d: %v", bank, err)
		}
		if classified = CheckSwitch(tb, sw, plan, rows); plan.Frame.Bare {
			break
		}
	}
	return classified
}

// CheckSwitch is Check for a switch that is running the plan with Settings.
func CheckSwitch(tb TB, sw *simulator.Switch, plan *compiler.Plan, rows [][]uint32) (classified int) {
	tb.Helper()
	packets := replay.NewRowPackets(plan.Model, plan.Program, InPort)
	want := make([]int, len(plan.Model.Tasks))
	var out simulator.Output
	for _, row := range rows {
		in := packets.Packet(row)
		if err := sw.Process(in, &out); err != nil {
			tb.Fatalf("row %v: %v", row, err)
		}
		plan.Model.Evaluate(row, want)
		if !slices.Equal(out.Classes, want) {
			tb.Fatalf("row %v: the switch says %v, and the model %v", row, out.Classes, want)
		}
		if !bytes.Equal(out.Frame, in.Frame) {
			tb.Fatalf("row %v: came as %x and left as %x", row, in.Frame, out.Frame)
		}
	}
	return len(rows)
}
