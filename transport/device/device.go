// Package device is what the installer needs of a switch, whatever protocol reaches it.
package device

import (
	"context"
	"errors"

	"coppice/compiler/program"
)

// Errors that callers act on.
var (
	// ErrNoProgram means that the device has no program loaded.
	ErrNoProgram = errors.New("the device has no program")
	// ErrForeignProgram means that the device runs a program with no Coppice classifier in it.
	ErrForeignProgram = errors.New("the device runs a program that Coppice did not build")
	// ErrNotPrimary means that another controller holds the device.
	ErrNotPrimary = errors.New("another controller is the device's primary")
	// ErrTableFull means that a table took fewer entries than its size promised.
	ErrTableFull = errors.New("the table is full")
)

// Pipeline is a program built for one kind of device.
type Pipeline struct {
	Program *program.Program
	// Files holds the P4 compiler's outputs by their base names. The simulator needs none.
	Files map[string][]byte
}

// Change is a kind of write.
type Change uint8

// The kinds of write. The entry of a table without keys can only be modified.
const (
	Insert Change = iota
	Modify
	Delete
)

// Write changes one entry of the table with that index in the program.
type Write struct {
	Change Change
	Table  int
	Entry  program.Entry
}

// Device is one switch. Its tables and counters are those of the program that
// Program last returned or Load last loaded.
type Device interface {
	// Program returns the classifier that the device runs.
	Program(ctx context.Context) (*program.Program, error)
	// Load replaces the device's program. It interrupts traffic and erases all entries.
	Load(ctx context.Context, pipeline Pipeline) error
	// Read returns the entries of the given tables, or of all if none is given, as the device holds them.
	Read(ctx context.Context, tables ...int) (program.Entries, error)
	// Write applies the writes in any order. After an error, any of them may have been applied.
	Write(ctx context.Context, writes []Write) error
	// Counters returns the cells of every counter, in the order of the program's Counters.
	Counters(ctx context.Context) ([][]uint64, error)
	Close() error
}
