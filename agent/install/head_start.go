package install

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/transport/device"
)

// lastSeen is what the device held when the last update ended well. It is a guess, and never decides a flip.
type lastSeen struct {
	program *program.Program
	held    program.Entries
}

// headStart fills the spare bank on the guess that it is as last seen. The read that opens every
// update is then the read-back too, which saves reading the tables twice. A wrong guess spoils only the
// spare bank, since the selector is read anew, and the update mends that like any other difference.
func (u *update) headStart(ctx context.Context, plan *compiler.Plan) error {
	seen := u.seen
	u.seen = lastSeen{}
	if u.selectorAt < 0 || seen.program == nil || !sameProgram(seen.program, u.program) {
		return nil
	}
	u.held = seen.held
	defer func() { u.held = nil }()
	bank, want, err := u.chooseBank(plan)
	if err != nil || bank == u.live() || u.checkRoom(bank, want) != nil {
		return err // only a true reading may refuse a plan for lack of room
	}
	if err := u.awaitDrain(ctx); err != nil {
		return err
	}
	c := u.bankChanges(bank, want)
	now, err := u.Device.Read(ctx, u.selectorAt)
	if err != nil {
		return fmt.Errorf("reading the device: %w", err)
	}
	if len(now) != len(u.held) || !reflect.DeepEqual(now[u.selectorAt], u.held[u.selectorAt]) {
		return nil
	}
	err = u.send(ctx, c)
	if _, refused := errors.AsType[*device.WriteError](err); refused {
		return nil
	}
	return err
}

func sameProgram(a, b *program.Program) bool { return a == b || a.Hash() == b.Hash() }
