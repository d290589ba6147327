package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/transport/device"
)

// update is one Apply or Prepare.
type update struct {
	*Installer
	program    *program.Program
	entriesOf  func(plan *compiler.Plan, bank int) (program.Entries, error)
	selectorAt int
	// held is what the device holds, as last read.
	held   program.Entries
	report Report
}

// run does the work after a head start, and remembers what it left for the next one.
func (u *update) run(ctx context.Context, plan *compiler.Plan, work func(context.Context, *compiler.Plan) error) error {
	u.learned.keepOnlyFor(u.program)
	if err := u.headStart(ctx, plan); err != nil {
		return err
	}
	if err := work(ctx, plan); err != nil {
		return err
	}
	u.seen = lastSeen{u.program, u.held}
	return nil
}

func (u *update) apply(ctx context.Context, plan *compiler.Plan) error {
	for attempt := 1; ; attempt++ {
		if err := u.readAll(ctx); err != nil {
			return err
		}
		err := u.reachByStep(ctx, plan)
		var refused *device.WriteError
		if !errors.As(err, &refused) || !errors.Is(err, device.ErrTableFull) {
			return err
		}
		if err := u.learn(ctx, refused); err != nil {
			return err
		}
		if attempt == maxAttempts {
			return &FullError{Table: refused.Refusals[0].TableName, Capacity: u.Capacity(), cause: err}
		}
	}
}

func (u *update) prepare(ctx context.Context, plan *compiler.Plan) error {
	if err := u.readAll(ctx); err != nil {
		return err
	}
	bank, want, err := u.chooseBank(plan)
	if err != nil || bank == u.live() {
		return err
	}
	if err := u.checkRoom(bank, want); err != nil {
		return err
	}
	return u.fill(ctx, bank, want)
}

func (u *update) readAll(ctx context.Context) (err error) {
	if u.held, err = u.Device.Read(ctx); err != nil {
		return fmt.Errorf("reading the device: %w", err)
	}
	if len(u.held) != len(u.program.Tables) {
		return device.ErrProgramChanged
	}
	if u.selectorAt < 0 {
		return nil
	}
	// A flip that this installer did not make may have been a moment ago.
	if seen := u.held[u.selectorAt]; len(seen) > 0 && difference(u.selectorAt, u.selector, seen).len() > 0 {
		u.selector, u.flipped = seen, time.Now()
	}
	return nil
}

func (u *update) reread(ctx context.Context, tables []int) error {
	entries, err := u.Device.Read(ctx, tables...)
	if err != nil {
		return fmt.Errorf("reading back: %w", err)
	}
	for _, table := range tables {
		u.held[table] = entries[table]
	}
	return nil
}

// live is the bank that packets read, which is 0 until the selector is written.
func (u *update) live() int {
	if u.selectorAt < 0 || len(u.held[u.selectorAt]) == 0 {
		return 0
	}
	return int(u.held[u.selectorAt][0].Args[0])
}

// reachByStep goes through a smaller plan if the wanted one does not fit beside the live one.
func (u *update) reachByStep(ctx context.Context, plan *compiler.Plan) error {
	var full *FullError
	err := u.reach(ctx, plan)
	if !errors.As(err, &full) || full.stepRoom == nil || u.Smaller == nil {
		return err
	}
	step, err := u.Smaller(ctx, full.stepRoom)
	if err != nil {
		full.cause = fmt.Errorf("finding a plan to step through: %w", err)
		return full
	}
	if err := u.reach(ctx, step); err != nil {
		return err
	}
	u.report.Step = step
	return u.reach(ctx, plan)
}

// reach adds the shared entries, fills the spare bank, flips, and removes the shared entries left over.
func (u *update) reach(ctx context.Context, plan *compiler.Plan) error {
	bank, want, err := u.chooseBank(plan)
	if err != nil {
		return err
	}
	if err := u.checkRoom(bank, want); err != nil {
		return err
	}
	u.witness = witness{}
	early, late := u.sharedChanges(want)
	if err := u.send(ctx, early); err != nil {
		return err
	}
	if bank != u.live() {
		if err := u.fill(ctx, bank, want); err != nil {
			return err
		}
	}
	if err := u.activate(ctx, plan, bank, want); err != nil {
		return err
	}
	if err := u.send(ctx, late); err != nil {
		return err
	}
	if err := u.verify(ctx, append(early.tables(), late.tables()...), func() changes {
		early, late := u.sharedChanges(want)
		return early.join(late)
	}); err != nil {
		return err
	}
	u.witness = u.chooseWitness()
	return nil
}

// chooseBank returns the live bank if it holds the plan already, and else the spare one.
func (u *update) chooseBank(plan *compiler.Plan) (bank int, want program.Entries, err error) {
	bank = u.live()
	if want, err = u.entriesOf(plan, bank); err != nil || u.holds(bank, want) {
		return bank, want, err
	}
	want, err = u.entriesOf(plan, 1-bank)
	return 1 - bank, want, err
}

func (u *update) holds(bank int, want program.Entries) bool {
	for table := range u.program.Tables {
		if u.inBank(table, bank) && len(u.rows(table, bank)) != len(want[table]) {
			return false
		}
	}
	return u.bankChanges(bank, want).len() == 0
}

// inBank reports whether a table has rows that belong to the bank.
func (u *update) inBank(table, bank int) bool {
	banking := u.program.Tables[table].Banking
	return banking == program.Keyed || banking == [...]program.Banking{program.OnlyBank0, program.OnlyBank1}[bank]
}

// rows returns what a table holds for a bank that it is in.
func (u *update) rows(table, bank int) []program.Entry {
	if u.program.Tables[table].Banking != program.Keyed {
		return u.held[table]
	}
	return slices.DeleteFunc(slices.Clone(u.held[table]), func(e program.Entry) bool { return e.Match[0].Value != uint32(bank) })
}

func (u *update) bankChanges(bank int, want program.Entries) (all changes) {
	for table := range u.program.Tables {
		if u.inBank(table, bank) {
			all = all.join(difference(table, u.rows(table, bank), want[table]))
		}
	}
	return all
}

// sharedChanges leaves deletions for late, except in a table that needs their room.
func (u *update) sharedChanges(want program.Entries) (early, late changes) {
	for table, spec := range u.program.Tables {
		if spec.Banking != program.Shared {
			continue
		}
		c := difference(table, u.held[table], want[table])
		if len(u.held[table])+len(c.inserts) <= u.capacity(table) {
			late.deletes, c.deletes = append(late.deletes, c.deletes...), nil
		}
		early = early.join(c)
	}
	return early, late
}

func (u *update) fill(ctx context.Context, bank int, want program.Entries) error {
	if err := u.awaitDrain(ctx); err != nil {
		return err
	}
	c := u.bankChanges(bank, want)
	if err := u.send(ctx, c); err != nil {
		return err
	}
	return u.verify(ctx, c.tables(), func() changes { return u.bankChanges(bank, want) })
}

// activate makes the one write that packets notice.
func (u *update) activate(ctx context.Context, plan *compiler.Plan, bank int, want program.Entries) error {
	if u.Activating != nil {
		lastUsed := u.drained()
		if bank == u.live() {
			lastUsed = time.Now()
		}
		if err := u.Activating(ctx, plan, bank, lastUsed); err != nil {
			return err
		}
	}
	if at := u.selectorAt; at >= 0 {
		remaining := func() changes { return difference(at, u.held[at], want[at]) }
		flip := remaining()
		err := u.send(ctx, flip)
		if flip.len() > 0 {
			u.selector, u.flipped = want[at], time.Now() // a write that failed may have been applied
		}
		if err != nil {
			return err
		}
		if err := u.verify(ctx, flip.tables(), remaining); err != nil {
			return err
		}
	}
	u.report.Live, u.report.Bank = plan, bank
	return nil
}

// send makes room before it adds, in separate calls, since a device may reorder the writes of one.
func (u *update) send(ctx context.Context, c changes) error {
	for _, writes := range [...][]device.Write{c.deletes, append(c.modifies, c.inserts...)} {
		if len(writes) == 0 {
			continue
		}
		u.report.Writes += len(writes)
		if err := u.Device.Write(ctx, writes); err != nil {
			return fmt.Errorf("writing entries: %w", err)
		}
	}
	return nil
}

// ErrNotAsWritten means that the device accepted entries and then did not hold them.
var ErrNotAsWritten = errors.New("the device does not hold what was written")

// verify reads the tables again and makes sure that no change remains.
func (u *update) verify(ctx context.Context, tables []int, remaining func() changes) error {
	if len(tables) == 0 {
		return nil
	}
	slices.Sort(tables)
	if err := u.reread(ctx, slices.Compact(tables)); err != nil {
		return err
	}
	if c := remaining(); c.len() > 0 {
		return fmt.Errorf("%w: %d entries differ, among them in table %s", ErrNotAsWritten, c.len(), u.program.Tables[c.tables()[0]].Name)
	}
	return nil
}

// chooseWitness prefers the selector, and else the smallest table that has entries.
func (u *update) chooseWitness() witness {
	chosen := witness{entries: []program.Entry{}}
	for table, entries := range u.held {
		if table == u.selectorAt {
			return witness{table, entries}
		}
		if len(entries) > 0 && (len(chosen.entries) == 0 || len(entries) < len(chosen.entries)) {
			chosen = witness{table, slices.Clone(entries)}
		}
	}
	return chosen
}
