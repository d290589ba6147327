package simulator

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// Why a write is refused, beside device.ErrTableFull.
var (
	ErrInvalid  = errors.New("invalid entry")
	ErrExists   = errors.New("the entry exists already")
	ErrNotFound = errors.New("no such entry")
)

// Engine is one loaded program with its entries, counters and registers. A write
// falls wholly before or after each round of a packet.
type Engine struct {
	program *program.Program
	options Options
	host    host
	steps   []step

	mutex    sync.Mutex
	tables   []*table
	counters [][]uint64
	// blank holds the slots as a round begins: zeros, and the program's constants.
	blank []uint32
	// argsAt is the first of the slots that hold the running action's data.
	argsAt int
}

// step is a program.Step. It has a table or an action.
type step struct {
	when   []condition
	table  *table
	action *action
}

type condition struct {
	slot, mask, value uint32
	not               bool
}

// NewEngine loads a program, which must not change afterwards.
func NewEngine(p *program.Program, options Options) (*Engine, error) {
	if err := checkProgram(p, options.Chip); err != nil {
		return nil, err
	}
	e := &Engine{program: p, options: options}
	newLinker(e).link()
	return e, nil
}

// Program returns the program that the engine runs.
func (e *Engine) Program() *program.Program { return e.program }

// Write applies one write, or changes nothing and says why.
func (e *Engine) Write(write device.Write) error {
	if err := e.checkTable(write.Table); err != nil {
		return err
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.tables[write.Table].write(write.Change, &write.Entry)
}

func (e *Engine) checkTable(table int) error {
	if table < 0 || table >= len(e.tables) {
		return fmt.Errorf("%w: the program has no table %d", ErrInvalid, table)
	}
	return nil
}

// Read returns a copy of a table's entries, in no order. A table without keys has none until it is modified.
func (e *Engine) Read(table int) []program.Entry {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.tables[table].entries()
}

// Clear removes all of a table's entries, so that one without keys runs its Default again.
func (e *Engine) Clear(table int) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.tables[table].clear()
}

// Counters returns a copy of every counter's cells.
func (e *Engine) Counters() [][]uint64 {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	counters := make([][]uint64, len(e.counters))
	for i, cells := range e.counters {
		counters[i] = slices.Clone(cells)
	}
	return counters
}

// Counted returns the sum of one counter's cells.
func (e *Engine) Counted(counter int) (packets uint64) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, cell := range e.counters[counter] {
		packets += cell
	}
	return packets
}

// SetCounter overwrites one cell, which must exist.
func (e *Engine) SetCounter(counter, cell int, packets uint64) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.counters[counter][cell] = packets
}

// runRound takes a packet's slots through the steps once.
func (e *Engine) runRound(slots []uint32) (err error) {
	e.mutex.Lock()
	for i := range e.steps {
		s := &e.steps[i]
		if !allHold(s.when, slots) {
			continue
		}
		chosen := s.action
		if s.table != nil {
			row := s.table.lookup(slots)
			if row == noRow {
				chosen = s.table.miss
			} else {
				chosen = s.table.load(row, slots[e.argsAt:])
				if e.options.CheckTies && err == nil {
					err = s.table.checkTies(row, slots)
				}
			}
		}
		if chosen != nil {
			chosen.run(slots)
		}
	}
	e.mutex.Unlock()
	return err
}

func allHold(conditions []condition, slots []uint32) bool {
	for _, c := range conditions {
		if (slots[c.slot]&c.mask == c.value) == c.not {
			return false
		}
	}
	return true
}
