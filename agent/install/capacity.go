package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// FullError means that a plan has no room on the device. It matches device.ErrTableFull.
type FullError struct {
	Table string
	// Capacity is Installer.Capacity: search again within it.
	Capacity map[string]int

	// stepRoom is set if the plan fits alone, and is the room for a step that fits beside both plans.
	stepRoom map[string]int
	cause    error
}

func (e *FullError) Error() string {
	return fmt.Sprintf("table %s has no room: %v", e.Table, e.cause)
}

// Unwrap gives device.ErrTableFull and the cause.
func (e *FullError) Unwrap() []error { return []error{device.ErrTableFull, e.cause} }

// learned holds the true capacity of one program's tables that filled before their size.
type learned struct {
	program  *program.Program
	capacity map[int]int
}

func (l *learned) keepOnlyFor(p *program.Program) {
	if len(l.capacity) == 0 || !sameProgram(l.program, p) {
		l.capacity = map[int]int{}
	}
	l.program = p
}

// Capacity is the most entries of one bank in each table that has filled early, by name.
// A table of both banks is shared evenly, so that later updates need no step between.
func (in *Installer) Capacity() map[string]int {
	perBank := map[string]int{}
	for table, capacity := range in.learned.capacity {
		spec := &in.learned.program.Tables[table]
		if spec.Banking == program.Keyed {
			capacity /= 2
		}
		perBank[spec.Name] = capacity
	}
	return perBank
}

func (u *update) capacity(table int) int {
	if capacity, known := u.learned.capacity[table]; known {
		return capacity
	}
	return u.program.Tables[table].Size
}

// learn takes what each full table holds now as its capacity.
func (u *update) learn(ctx context.Context, refused *device.WriteError) error {
	var tables []int
	for _, refusal := range refused.Refusals {
		if errors.Is(refusal.Err, device.ErrTableFull) && !slices.Contains(tables, refusal.Table) {
			tables = append(tables, refusal.Table)
		}
	}
	if err := u.reread(ctx, tables); err != nil {
		return err
	}
	for _, table := range tables {
		u.learned.capacity[table] = len(u.held[table])
	}
	return nil
}

// checkRoom fails with a *FullError, before anything is written, if the entries are known not to fit.
func (u *update) checkRoom(bank int, want program.Entries) error {
	var crowded *FullError
	stepRoom := u.Capacity()
	for table, spec := range u.program.Tables {
		wanted, capacity := len(want[table]), u.capacity(table)
		if wanted > capacity {
			cause := fmt.Errorf("the plan needs %d entries, and it holds %d", wanted, capacity)
			return &FullError{Table: spec.Name, Capacity: u.Capacity(), cause: cause}
		}
		if spec.Banking != program.Keyed || bank == u.live() {
			continue
		}
		running := len(u.rows(table, 1-bank))
		stepRoom[spec.Name] = max(0, capacity-max(running, wanted))
		if running+wanted > capacity && crowded == nil {
			cause := fmt.Errorf("the plan needs %d entries beside the %d that run, and it holds %d", wanted, running, capacity)
			crowded = &FullError{Table: spec.Name, Capacity: u.Capacity(), stepRoom: stepRoom, cause: cause}
		}
	}
	if crowded != nil {
		return crowded
	}
	return nil
}
