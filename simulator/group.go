package simulator

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"coppice/compiler/program"
)

// group holds the rows of a table that share a hash key. A write replaces the
// group, and the next packet indexes it, so filling a spare bank costs nothing here.
type group struct {
	rows []int32
	// checks holds the rows' checks, best row first. Every row has at least one.
	checks []check
	// sieve is set for a group too large to scan.
	sieve *sieve
}

// scanLimit is the most rows that are tried one by one.
const scanLimit = 32

// check is one key of a row, for every match kind: the masked slot lies from low to low+span.
type check struct {
	slot, mask, low, span uint32
	// next is where the next row's checks begin.
	next, row int32
}

func (c *check) passes(slots []uint32) bool { return slots[c.slot]&c.mask-c.low <= c.span }

func (g *group) lookup(t *table, slots []uint32) int32 {
	if g.checks == nil {
		g.index(t)
	}
	if g.sieve != nil {
		return g.sieve.lookup(g.checks, slots)
	}
	for at := int32(0); int(at) < len(g.checks); {
		c := &g.checks[at]
		if at++; !c.passes(slots) {
			at = c.next
		} else if at == c.next {
			return c.row
		}
	}
	return noRow
}

// rowMatches tries the row whose checks begin at start.
func rowMatches(checks []check, start int32, slots []uint32) bool {
	for i := start; i < checks[start].next; i++ {
		if !checks[i].passes(slots) {
			return false
		}
	}
	return true
}

func (g *group) index(t *table) {
	// Within a priority, like rows go together: the sieve then skips more.
	slices.SortFunc(g.rows, func(a, b int32) int {
		x, y := t.row(a), t.row(b)
		return cmp.Or(cmp.Compare(y[priorityWord], x[priorityWord]), slices.Compare(x[matchWords:t.argsAt], y[matchWords:t.argsAt]))
	})
	for _, row := range g.rows {
		start := len(g.checks)
		g.checks = t.appendChecks(g.checks, row)
		for i := start; i < len(g.checks); i++ {
			g.checks[i].next, g.checks[i].row = int32(len(g.checks)), row
		}
	}
	if len(g.rows) > scanLimit {
		g.sieve = newSieve(g.checks, len(g.rows))
	}
}

// appendChecks leaves out wildcards.
func (t *table) appendChecks(checks []check, row int32) []check {
	start, words := len(checks), t.row(row)[matchWords:]
	for i, k := range t.tested {
		value, mask, span := words[2*i], k.mask, uint32(0)
		switch k.kind {
		case program.Ternary:
			mask = words[2*i+1]
		case program.Range:
			span = words[2*i+1] - value
		}
		if mask != span {
			checks = append(checks, check{slot: k.slot, mask: mask << k.shift, low: value << k.shift, span: span << k.shift})
		}
	}
	if len(checks) == start {
		return append(checks, check{})
	}
	return checks
}

// fixedBits are the bits that every value that passes shares with low.
func (c *check) fixedBits() uint32 {
	return c.mask &^ uint32(uint64(1)<<bits.Len32(c.low^(c.low+c.span))-1)
}

// checkTies fails if another row of the winner's priority matches too and has another effect.
func (t *table) checkTies(winner int32, slots []uint32) error {
	if !t.prioritised {
		return nil
	}
	checks, priority := t.groups.get(t.hash(slots)).checks, t.row(winner)[priorityWord]
	chosen, args := t.effect(winner)
	for at := int32(0); int(at) < len(checks); at = checks[at].next {
		row := checks[at].row
		if t.row(row)[priorityWord] != priority || !rowMatches(checks, at, slots) {
			continue
		}
		if other, otherArgs := t.effect(row); other != chosen || !slices.Equal(args, otherArgs) {
			return fmt.Errorf("table %s: the packet matches entries of priority %d that differ in effect", t.spec.Name, priority)
		}
	}
	return nil
}
