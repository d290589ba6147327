package simulator

import (
	"errors"
	"fmt"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/transport/device"
)

// maxPriority is Tofino's ceiling.
const maxPriority = 1<<24 - 1

// checkWrite refuses what a device would, whatever the table holds.
func (t *table) checkWrite(change device.Change, entry *program.Entry) error {
	switch {
	case change > device.Delete:
		return fmt.Errorf("unknown change %d", change)
	case len(t.spec.Keys) == 0 && change != device.Modify:
		return errors.New("a table without keys can only be modified")
	case len(entry.Match) != len(t.spec.Keys):
		return fmt.Errorf("%d matches for %d keys", len(entry.Match), len(t.spec.Keys))
	case t.prioritised && (entry.Priority < 1 || entry.Priority > maxPriority):
		return fmt.Errorf("priority %d is not from 1 to %d", entry.Priority, maxPriority)
	case !t.prioritised && entry.Priority != 0:
		return fmt.Errorf("priority %d in a table of exact keys", entry.Priority)
	}
	for _, keys := range [...][]key{t.hashed, t.tested} {
		for i := range keys {
			k := &keys[i]
			if match := entry.Match[k.index]; !k.takes(match) {
				return fmt.Errorf("%#x, %#x is no %s match for the %d bits of %s",
					match.Value, match.Aux, k.kind, k.bits, t.spec.Keys[k.index].Field.Name)
			}
		}
	}
	if change == device.Delete {
		return nil
	}
	return t.checkAction(entry)
}

func (k *key) takes(match program.Match) bool {
	switch k.kind {
	case program.Ternary:
		return match.Aux <= k.mask && match.Value&^match.Aux == 0
	case program.Range:
		return match.Aux <= k.mask && match.Value <= match.Aux
	}
	return match.Value <= k.mask && match.Aux == 0
}

func (t *table) checkAction(entry *program.Entry) error {
	if entry.Action < 0 || int(entry.Action) >= len(t.actions) {
		return fmt.Errorf("the table has no action %d", entry.Action)
	}
	name, params := t.spec.Actions[entry.Action], t.actions[entry.Action].params
	if len(entry.Args) != len(params) {
		return fmt.Errorf("%d arguments for the %d parameters of %s", len(entry.Args), len(params), name)
	}
	for i, param := range params {
		if entry.Args[i] > model.MaxOf(param.Bits) {
			return fmt.Errorf("%d is too wide for the %d bits of %s in %s", entry.Args[i], param.Bits, param.Name, name)
		}
	}
	return nil
}
