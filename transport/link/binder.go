package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// Description is a device's account of its program, in one protocol's terms.
type Description[Schema any] struct {
	// Annotation is the text in which the program carries its Program.
	Annotation string
	// Bind finds the device's ids for that Program.
	Bind func(*program.Program) (*Schema, error)
}

// Binder remembers the program that its caller last saw, with the device's ids for it.
type Binder[Schema any] struct {
	// Fetch asks the device. Epoch rises whenever the answer may have changed.
	Fetch func(context.Context) (Description[Schema], error)
	Epoch func() uint64

	mu    sync.Mutex
	bound atomic.Pointer[binding[Schema]]
}

type binding[Schema any] struct {
	program    *program.Program
	schema     *Schema
	annotation string
	// checked is the epoch in which the device was known to run the program, unless it is doubted.
	checked uint64
	doubted bool
}

// Program asks the device on every call, and trusts no cookie.
func (b *Binder[Schema]) Program(ctx context.Context) (*program.Program, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	bound, err := b.fetch(ctx)
	if err != nil {
		return nil, err
	}
	b.bound.Store(bound)
	return bound.program, nil
}

func (b *Binder[Schema]) fetch(ctx context.Context) (*binding[Schema], error) {
	epoch := b.Epoch()
	description, err := b.Fetch(ctx)
	if err != nil {
		return nil, err
	}
	bound := &binding[Schema]{annotation: description.Annotation, checked: epoch}
	if known := b.bound.Load(); known != nil && known.annotation == bound.annotation {
		bound.program = known.program
	} else {
		bound.program, err = program.FromAnnotation(bound.annotation)
	}
	if err == nil {
		bound.schema, err = description.Bind(bound.program)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", device.ErrForeignProgram, err)
	}
	return bound, nil
}

// Schema returns the ids to use. After a change it first makes sure that the
// program is the same, since another one may give the same ids to other tables.
func (b *Binder[Schema]) Schema(ctx context.Context) (*Schema, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	known := b.bound.Load()
	if known != nil && known.checked == b.Epoch() && !known.doubted {
		return known.schema, nil
	}
	bound, err := b.fetch(ctx)
	if err != nil {
		return nil, err
	}
	if known != nil && bound.program != known.program {
		return nil, device.ErrProgramChanged
	}
	b.bound.Store(bound)
	return bound.schema, nil
}

// Known returns the last schema without waiting, or nil.
func (b *Binder[Schema]) Known() *Schema {
	if known := b.bound.Load(); known != nil {
		return known.schema
	}
	return nil
}

// Load checks that the compiler's description is that of p, and only then calls load.
func (b *Binder[Schema]) Load(p *program.Program, compiled Description[Schema], load func() error) error {
	if carried, err := program.FromAnnotation(compiled.Annotation); err != nil || carried.Hash() != p.Hash() {
		return errors.New("the pipeline's files were compiled from another program")
	}
	schema, err := compiled.Bind(p)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	epoch := b.Epoch()
	if err := load(); err != nil {
		if known := b.bound.Load(); known != nil {
			known.doubted = true // the device may now run either program, or none
		}
		return fmt.Errorf("loading the program: %w", err)
	}
	b.bound.Store(&binding[Schema]{program: p, schema: schema, annotation: compiled.Annotation, checked: epoch})
	return nil
}
