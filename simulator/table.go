package simulator

import (
	"encoding/binary"
	"fmt"
	"slices"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// A row is a run of words in table.words: these, then a value and an aux for
// each tested key, then the action's arguments.
const (
	hashLowWord = iota
	hashHighWord
	priorityWord
	actionWord
	matchWords
)

const noRow = -1

// key is a table's key, with its index in the table's Keys.
type key struct {
	place
	index int
	bits  uint8
	kind  program.MatchKind
}

// table packs as many exact keys as fit in 64 bits into a hash key. The other
// keys are tested, among the group of rows that share the hash key.
type table struct {
	spec           *program.Table
	capacity       int
	prioritised    bool
	hashed, tested []key
	actions        []*action
	miss           *action

	words          []uint32
	argsAt, stride int
	free           []int32
	// direct finds the rows, plus one, of a table with no tested key; groups and identities those of any other.
	direct     index[int32]
	groups     index[*group]
	identities map[string]int32
}

func (l *linker) linkTable(spec *program.Table) *table {
	t := &table{spec: spec, capacity: spec.Size, prioritised: spec.Prioritised(), miss: l.actions[spec.Default]}
	if capacity, limited := l.options.Capacity[spec.Name]; limited {
		t.capacity = min(t.capacity, capacity)
	}
	room := 64
	for i, k := range spec.Keys {
		width := l.width(k.Field)
		linked := key{place: l.place(k.Field), index: i, bits: uint8(width), kind: k.Kind}
		if k.Kind == program.Exact && width <= room {
			t.hashed, room = append(t.hashed, linked), room-width
		} else {
			t.tested = append(t.tested, linked)
		}
	}
	t.argsAt = matchWords + 2*len(t.tested)
	t.stride = t.argsAt
	for _, name := range spec.Actions {
		t.actions = append(t.actions, l.actions[name])
		t.stride = max(t.stride, t.argsAt+len(l.actions[name].params))
	}
	t.clear()
	return t
}

func (t *table) clear() {
	t.words, t.free = nil, nil
	t.direct, t.groups, t.identities = index[int32]{}, index[*group]{}, map[string]int32{}
}

func (t *table) len() int { return len(t.words)/t.stride - len(t.free) }

func (t *table) row(row int32) []uint32 { return t.words[int(row)*t.stride:][:t.stride] }

// effect is a row's action and its arguments.
func (t *table) effect(row int32) (*action, []uint32) {
	words := t.row(row)
	chosen := t.actions[words[actionWord]]
	return chosen, words[t.argsAt:][:len(chosen.params)]
}

// load puts a row's arguments in place and returns its action.
func (t *table) load(row int32, into []uint32) *action {
	chosen, args := t.effect(row)
	copy(into, args)
	return chosen
}

func (t *table) hash(slots []uint32) (hash uint64) {
	for i := range t.hashed {
		k := &t.hashed[i]
		hash = hash<<(k.bits&63) | uint64(k.get(slots))
	}
	return hash
}

func (t *table) lookup(slots []uint32) int32 {
	hash := t.hash(slots)
	if len(t.tested) == 0 {
		return t.direct.get(hash) - 1
	}
	if g := t.groups.get(hash); g != nil {
		return g.lookup(t, slots)
	}
	return noRow
}

// locate returns an entry's hash key, its identity if the table has tested keys, and its row.
func (t *table) locate(entry *program.Entry) (hash uint64, identity []byte, row int32, found bool) {
	for _, k := range t.hashed {
		hash = hash<<k.bits | uint64(entry.Match[k.index].Value)
	}
	if len(t.tested) == 0 {
		row = t.direct.get(hash) - 1
		return hash, nil, row, row != noRow
	}
	identity = binary.AppendUvarint(make([]byte, 0, 64), hash)
	identity = binary.AppendUvarint(identity, uint64(entry.Priority))
	for _, k := range t.tested {
		match := entry.Match[k.index]
		identity = binary.AppendUvarint(binary.AppendUvarint(identity, uint64(match.Value)), uint64(match.Aux))
	}
	row, found = t.identities[string(identity)]
	return hash, identity, row, found
}

func (t *table) write(change device.Change, entry *program.Entry) error {
	if err := t.checkWrite(change, entry); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	hash, identity, row, found := t.locate(entry)
	switch {
	case change == device.Insert && found:
		return ErrExists
	case change == device.Insert && t.len() >= t.capacity:
		return device.ErrTableFull
	case change == device.Insert, !found && len(t.spec.Keys) == 0:
		row = t.insert(hash, identity, entry)
	case !found:
		return ErrNotFound
	case change == device.Delete:
		t.remove(hash, identity, row)
		return nil
	}
	words := t.row(row)
	words[actionWord] = uint32(entry.Action)
	copy(words[t.argsAt:], entry.Args)
	return nil
}

func (t *table) insert(hash uint64, identity []byte, entry *program.Entry) (row int32) {
	if last := len(t.free) - 1; last >= 0 {
		row, t.free = t.free[last], t.free[:last]
	} else {
		row = int32(len(t.words) / t.stride)
		t.words = append(t.words, make([]uint32, t.stride)...)
	}
	words := t.row(row)
	words[hashLowWord], words[hashHighWord], words[priorityWord] = uint32(hash), uint32(hash>>32), uint32(entry.Priority)
	if len(t.tested) == 0 {
		t.direct.set(hash, row+1)
		return row
	}
	for i, k := range t.tested {
		words[matchWords+2*i], words[matchWords+2*i+1] = entry.Match[k.index].Value, entry.Match[k.index].Aux
	}
	t.identities[string(identity)] = row
	var rows []int32
	if g := t.groups.get(hash); g != nil {
		rows = g.rows
	}
	t.groups.set(hash, &group{rows: append(rows, row)})
	return row
}

func (t *table) remove(hash uint64, identity []byte, row int32) {
	t.row(row)[actionWord] = vacant
	t.free = append(t.free, row)
	if len(t.tested) == 0 {
		t.direct.set(hash, 0)
		return
	}
	delete(t.identities, string(identity))
	rows := t.groups.get(hash).rows
	last := len(rows) - 1
	rows[slices.Index(rows, row)] = rows[last]
	if t.groups.set(hash, &group{rows: rows[:last]}); last == 0 {
		t.groups.set(hash, nil)
	}
}

// vacant is the action of a row that was deleted.
const vacant = ^uint32(0)

func (t *table) entries() []program.Entry {
	count, keys := t.len(), len(t.spec.Keys)
	entries := make([]program.Entry, 0, count)
	matches := make([]program.Match, count*keys)
	allArgs := make([]uint32, 0, count*(t.stride-t.argsAt))
	for row := range int32(len(t.words) / t.stride) {
		words := t.row(row)
		if words[actionWord] == vacant {
			continue
		}
		entry := program.Entry{Priority: int32(words[priorityWord]), Action: int32(words[actionWord])}
		if keys > 0 {
			entry.Match, matches = matches[:keys:keys], matches[keys:]
			t.unpack(words, entry.Match)
		}
		if _, args := t.effect(row); len(args) > 0 {
			allArgs = append(allArgs, args...)
			entry.Args = slices.Clip(allArgs[len(allArgs)-len(args):])
		}
		entries = append(entries, entry)
	}
	return entries
}

func (t *table) unpack(words []uint32, match []program.Match) {
	hash := uint64(words[hashHighWord])<<32 | uint64(words[hashLowWord])
	for _, k := range slices.Backward(t.hashed) {
		match[k.index].Value = uint32(hash) & k.mask
		hash >>= k.bits
	}
	for i, k := range t.tested {
		match[k.index] = program.Match{Value: words[matchWords+2*i], Aux: words[matchWords+2*i+1]}
	}
}
