// Package install brings a device to a plan, so that every packet gets the whole
// answer of the old plan or of the new one. It trusts only what it reads back,
// so it can be stopped at any write and run again.
package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/transport/device"
)

// DefaultDrain is well above the time that a packet spends in a switch, loops and queues included.
const DefaultDrain = 50 * time.Millisecond

// maxAttempts bounds how often one Apply starts again with what it learned of a table's capacity.
const maxAttempts = 8

// Installer serves one device, from one goroutine at a time. Keep it between updates.
type Installer struct {
	Device device.Device
	// Drain is how long packets may still read a bank after it stops being live. Zero means DefaultDrain.
	Drain time.Duration
	// Smaller, if set, supplies a plan for the same program whose bank takes at most
	// capacity entries, by table name. It is the step between two plans that do not fit together.
	Smaller func(ctx context.Context, capacity map[string]int) (*compiler.Plan, error)
	// Activating, if set, is called just before a plan goes live in a bank that no packet
	// reads, and when the plan is found to be live there already. An error stops the update.
	// No packet has read the bank after lastUsed, which is now if it is live.
	Activating func(ctx context.Context, plan *compiler.Plan, bank int, lastUsed time.Time) error

	learned learned
	// selector is the selector's entry as last seen, and flipped the latest time at which it can have changed.
	selector []program.Entry
	flipped  time.Time
	witness  witness
	seen     lastSeen
}

// Report says what an Apply did, even one that failed.
type Report struct {
	// Writes counts the entries sent. It is zero if the device held the plan already, unless another writer put it there.
	Writes int
	// Live is the last plan known to have gone live in Bank, or nil if none did.
	Live *compiler.Plan
	Bank int
	// Step is the smaller plan that ran between the old and the new one, if one did.
	Step *compiler.Plan
}

// Apply brings the device, which must run plan.Program, to the plan. A program without a
// selector is changed in place. An error that is a *FullError leaves the running plan as it is.
func (in *Installer) Apply(ctx context.Context, plan *compiler.Plan, settings compiler.Settings) (Report, error) {
	u := in.newUpdate(ctx, plan, settings)
	err := u.run(ctx, plan, u.apply)
	return u.report, err
}

// Prepare fills the spare bank with a plan and leaves the live one live, so that a later Apply of it only has to flip.
func (in *Installer) Prepare(ctx context.Context, plan *compiler.Plan, settings compiler.Settings) error {
	u := in.newUpdate(ctx, plan, settings)
	return u.run(ctx, plan, u.prepare)
}

func (in *Installer) newUpdate(ctx context.Context, plan *compiler.Plan, settings compiler.Settings) *update {
	type planInBank struct {
		plan *compiler.Plan
		bank int
	}
	made := map[planInBank]program.Entries{}
	entriesOf := func(p *compiler.Plan, bank int) (program.Entries, error) {
		if entries, known := made[planInBank{p, bank}]; known {
			return entries, nil
		}
		entries, err := p.Entries(bank, settings)
		if err == nil {
			entries, err = device.AsHeld(ctx, in.Device, entries)
		}
		if err == nil {
			made[planInBank{p, bank}] = entries
		}
		return entries, err
	}
	return &update{Installer: in, program: plan.Program, entriesOf: entriesOf, selectorAt: selectorOf(plan.Program)}
}

func selectorOf(p *program.Program) int {
	return slices.IndexFunc(p.Tables, func(t program.Table) bool { return t.Banking == program.Selector })
}

// witness is a small table that the last Apply left with entries.
type witness struct {
	table   int
	entries []program.Entry
}

// Intact reads one small table, and reports whether it is as the last Apply left it.
// It is not after a reboot or a reload, or if no Apply has succeeded.
func (in *Installer) Intact(ctx context.Context) (bool, error) {
	if in.witness.entries == nil {
		return false, nil
	}
	held, err := in.Device.Read(ctx, in.witness.table)
	if err != nil {
		return false, fmt.Errorf("reading the device: %w", err)
	}
	return difference(in.witness.table, held[in.witness.table], in.witness.entries).len() == 0, nil
}

// drained is the time after which no packet can be reading the spare bank.
func (in *Installer) drained() time.Time { return in.flipped.Add(cmp.Or(in.Drain, DefaultDrain)) }

// awaitDrain returns once no packet can be reading the spare bank.
func (in *Installer) awaitDrain(ctx context.Context) error {
	wait := time.Until(in.drained())
	if wait <= 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
