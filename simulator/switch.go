// Package simulator is an embedded switch that runs any program.Program and is
// as strict about entries as a device. simulator/server puts it behind P4Runtime.
package simulator

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"coppice/compiler/program"
	"coppice/resources"
	"coppice/transport/device"
)

// Options says what kind of device to pose as.
type Options struct {
	// Chip refuses programs that the chip cannot run. Empty takes every valid program.
	Chip resources.ChipName
	// Capacity makes tables, by name, fill up before their size, as a chip's can.
	Capacity map[string]int
	// CheckTies fails a packet that matches entries of equal priority and
	// different effect, between which a device may choose as it likes.
	CheckTies bool
	// BetweenRounds runs while a packet loops, when writes can overtake it.
	BetweenRounds func()
}

// Switch is a device that lives in this process. All its methods are safe for concurrent use.
type Switch struct {
	options  Options
	engine   atomic.Pointer[Engine]
	onDigest atomic.Pointer[func([]uint32)]
}

var _ device.Device = (*Switch)(nil)

// New returns a switch with no program.
func New(options Options) *Switch { return &Switch{options: options} }

// Prepare builds an empty Engine with the switch's options, and does not run it.
func (s *Switch) Prepare(p *program.Program) (*Engine, error) { return NewEngine(p, s.options) }

// Run hands all later packets to an engine. Nil leaves the switch without a program.
func (s *Switch) Run(engine *Engine) { s.engine.Store(engine) }

// Running returns the engine that takes packets, or device.ErrNoProgram.
func (s *Switch) Running() (*Engine, error) {
	if engine := s.engine.Load(); engine != nil {
		return engine, nil
	}
	return nil, device.ErrNoProgram
}

// OnDigest sets who gets each digest, on the goroutine of its packet. The receiver may keep the values.
func (s *Switch) OnDigest(receive func(values []uint32)) { s.onDigest.Store(&receive) }

// Process runs one packet. Without a program it drops the packet and returns device.ErrNoProgram.
func (s *Switch) Process(in Input, out *Output) error {
	engine, err := s.Running()
	if err != nil {
		*out = Output{Dropped: true}
		return err
	}
	err = engine.Process(in, out)
	if receive := s.onDigest.Load(); out.Digest != nil && receive != nil {
		(*receive)(out.Digest)
	}
	return err
}

// Program implements device.Device.
func (s *Switch) Program(context.Context) (*program.Program, error) {
	engine, err := s.Running()
	if err != nil {
		return nil, err
	}
	return engine.Program(), nil
}

// Load implements device.Device.
func (s *Switch) Load(_ context.Context, pipeline device.Pipeline) error {
	engine, err := s.Prepare(pipeline.Program)
	if err == nil {
		s.Run(engine)
	}
	return err
}

// Install loads a program with its entries already in place.
func (s *Switch) Install(p *program.Program, entries program.Entries) error {
	engine, err := s.Prepare(p)
	if err != nil {
		return err
	}
	for table, rows := range entries {
		change := device.Insert
		if len(p.Tables[table].Keys) == 0 {
			change = device.Modify
		}
		for _, entry := range rows {
			if err := engine.Write(device.Write{Change: change, Table: table, Entry: entry}); err != nil {
				return fmt.Errorf("table %s, entry %v: %w", p.Tables[table].Name, entry, err)
			}
		}
	}
	s.Run(engine)
	return nil
}

// Read implements device.Device. Tables that were not asked for are nil.
func (s *Switch) Read(_ context.Context, tables ...int) (program.Entries, error) {
	engine, err := s.Running()
	if err != nil {
		return nil, err
	}
	entries := make(program.Entries, len(engine.tables))
	for _, table := range tables {
		if err := engine.checkTable(table); err != nil {
			return nil, err
		}
		entries[table] = engine.Read(table)
	}
	if len(tables) == 0 {
		for table := range entries {
			entries[table] = engine.Read(table)
		}
	}
	return entries, nil
}

// Write implements device.Device. Like a device it carries on after a refusal.
func (s *Switch) Write(ctx context.Context, writes []device.Write) error {
	engine, err := s.Running()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	var refused device.WriteError
	for i, write := range writes {
		if err := engine.checkTable(write.Table); err != nil {
			return err
		}
		if err := engine.Write(write); err != nil {
			refused.Refuse(engine.program, i, write, err)
		}
	}
	if len(refused.Refusals) > 0 {
		return &refused
	}
	return nil
}

// Counters implements device.Device.
func (s *Switch) Counters(context.Context) ([][]uint64, error) {
	engine, err := s.Running()
	if err != nil {
		return nil, err
	}
	return engine.Counters(), nil
}

// Close implements device.Device. The switch goes on running.
func (s *Switch) Close() error { return nil }
