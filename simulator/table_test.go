package simulator

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/traffic/packet"
	"coppice/transport/device"
)

// matching returns a program whose one table matches the address words, and puts its entry's argument in "answer".
func matching(size int, keys ...program.Key) *program.Program {
	p := &program.Program{
		Packets: model.AllIP, Fields: []program.Field{{Name: "answer", Bits: 16}},
		Actions: []program.Action{{
			Name: "give", Params: []program.Param{{Name: "value", Bits: 16}},
			Ops: []program.Op{program.Do(program.Set, "answer", program.ParamOf("value"))},
		}},
		Tables: []program.Table{{Name: "rules", Keys: keys, Actions: []string{"give"}, Size: size}},
		Steps:  []program.Step{{Table: "rules"}},
	}
	for _, info := range model.Sources[packet.SrcAddr0:] {
		p.Fields = append(p.Fields, program.Field{Name: string(info.Source), Bits: 32, Source: info.Source})
	}
	return p
}

func wordKey(word, low, bits int, kind program.MatchKind) program.Key {
	return program.Key{Field: program.Slice(string(model.Sources[packet.SrcAddr0+word].Source), low, bits), Kind: kind}
}

func mustEngine(t testing.TB, p *program.Program, options Options) *Engine {
	t.Helper()
	engine, err := NewEngine(p, options)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func TestWritesAreAsStrictAsADevice(t *testing.T) {
	p := matching(4, wordKey(0, 0, 4, program.Exact), wordKey(1, 0, 4, program.Ternary), wordKey(2, 0, 4, program.Range))
	engine := mustEngine(t, p, Options{Capacity: map[string]int{"rules": 2}})
	for i, test := range []struct {
		change device.Change
		edit   func(*program.Entry)
		want   error
	}{
		{device.Modify, nil, ErrNotFound},
		{device.Delete, nil, ErrNotFound},
		{device.Insert, nil, nil},
		{device.Insert, nil, ErrExists},
		{device.Modify, func(e *program.Entry) { e.Priority = 2 }, ErrNotFound},
		{device.Insert, func(e *program.Entry) { e.Priority = 0 }, ErrInvalid},
		{device.Insert, func(e *program.Entry) { e.Priority = 1 << 24 }, ErrInvalid},
		{device.Insert, func(e *program.Entry) { e.Match[0].Value = 16 }, ErrInvalid},
		{device.Insert, func(e *program.Entry) { e.Match[1].Value = 1 }, ErrInvalid},
		{device.Insert, func(e *program.Entry) { e.Match[2].Value = 10 }, ErrInvalid},
		{device.Insert, func(e *program.Entry) { e.Match = e.Match[1:] }, ErrInvalid},
		{device.Modify, func(e *program.Entry) { e.Action = 1 }, ErrInvalid},
		{device.Modify, func(e *program.Entry) { e.Args = nil }, ErrInvalid},
		{device.Modify, func(e *program.Entry) { e.Args[0] = 1 << 16 }, ErrInvalid},
		{device.Insert, func(e *program.Entry) { e.Priority = 2 }, nil},
		{device.Insert, func(e *program.Entry) { e.Priority = 3 }, device.ErrTableFull},
		{device.Delete, func(e *program.Entry) { e.Args = nil }, nil},
		{device.Insert, func(e *program.Entry) { e.Priority = 3 }, nil},
	} {
		entry := program.Entry{Match: []program.Match{{Value: 1}, {Value: 8, Aux: 12}, {Value: 2, Aux: 9}}, Priority: 1, Args: []uint32{7}}
		if test.edit != nil {
			test.edit(&entry)
		}
		if err := engine.Write(device.Write{Change: test.change, Entry: entry}); !errors.Is(err, test.want) {
			t.Errorf("write %d: got %v, want %v", i, err, test.want)
		}
	}
	keyless := mustEngine(t, matching(1), Options{})
	if err := keyless.Write(device.Write{Change: device.Insert, Entry: program.Entry{Args: []uint32{1}}}); !errors.Is(err, ErrInvalid) {
		t.Errorf("inserting without keys: %v", err)
	}
}

func TestTiesAreReported(t *testing.T) {
	engine := mustEngine(t, matching(4, wordKey(0, 0, 4, program.Ternary)), Options{CheckTies: true})
	for bit := range uint32(2) {
		entry := program.Entry{Match: []program.Match{{Value: 1 << bit, Aux: 1 << bit}}, Priority: 1, Args: []uint32{bit}}
		if err := engine.Write(device.Write{Entry: entry}); err != nil {
			t.Fatal(err)
		}
	}
	for value := range uint32(4) {
		if err := engine.Process(Input{Sources: &packet.Values{packet.SrcAddr0: value}}, &Output{}); (err != nil) != (value == 3) {
			t.Errorf("value %d: %v", value, err)
		}
	}
}

func randomMatch(random *rand.Rand, key program.Key) program.Match {
	limit := model.MaxOf(key.Field.Bits)
	a, b := random.Uint32()&limit, random.Uint32()&limit
	switch key.Kind {
	case program.Ternary:
		return program.Match{Value: a & b, Aux: b}
	case program.Range:
		return program.Match{Value: min(a, b), Aux: max(a, b)}
	}
	return program.Match{Value: a & 1 * limit}
}

func plainLookup(keys []program.Key, entries []program.Entry, values *packet.Values) (answer uint32) {
	best := int32(-1)
	for _, entry := range entries {
		matches := entry.Priority > best
		for i, key := range keys {
			value, m := values[packet.SrcAddr0+i]>>key.Field.Low&model.MaxOf(key.Field.Bits), entry.Match[i]
			matches = matches && (key.Kind == program.Exact && value == m.Value ||
				key.Kind == program.Ternary && value&m.Aux == m.Value || key.Kind == program.Range && m.Value <= value && value <= m.Aux)
		}
		if matches {
			best, answer = entry.Priority, entry.Args[0]
		}
	}
	return answer
}

// The shapes cover the hash alone, exact keys beyond 64 bits, scanned groups and sieved ones.
func TestLookupsEqualAPlainScan(t *testing.T) {
	exact, ternary, ranged := program.Exact, program.Ternary, program.Range
	for rows, keys := range map[int][]program.Key{
		3:    {wordKey(0, 3, 5, exact), wordKey(1, 0, 32, exact)},
		6:    {wordKey(0, 0, 32, exact), wordKey(1, 0, 32, exact), wordKey(2, 7, 9, exact)},
		40:   {wordKey(0, 0, 1, exact), wordKey(1, 2, 6, ternary), wordKey(2, 0, 32, ranged)},
		5000: {wordKey(0, 5, 18, ternary), wordKey(1, 0, 7, ranged), wordKey(2, 22, 10, ternary)},
	} {
		random, p := rand.New(rand.NewPCG(uint64(rows), 1)), matching(rows, keys...)
		engine := mustEngine(t, p, Options{})
		var entries []program.Entry
		for pass := range 3 {
			entries = refill(t, random, engine, entries, pass)
			order := cmpopts.SortSlices(func(a, b program.Entry) bool { return a.Args[0] < b.Args[0] })
			if rows < 100 && !cmp.Equal(entries, engine.Read(0), order) {
				t.Fatal(cmp.Diff(entries, engine.Read(0), order))
			}
			hits := 0
			for range 200 {
				var values packet.Values
				var out Output
				for i, match := range entries[random.IntN(len(entries))].Match {
					values[packet.SrcAddr0+i] = match.Value<<keys[i].Field.Low ^ 1<<random.IntN(64)
				}
				want := plainLookup(keys, entries, &values)
				if err := engine.Process(Input{Sources: &values}, &out); err != nil || out.Field("answer") != want {
					t.Fatalf("%d rows: got %d, %v, want %d", rows, out.Field("answer"), err, want)
				}
				hits += int(min(want, 1))
			}
			if hits == 0 {
				t.Errorf("%d rows: no packet matched", rows)
			}
		}
	}
}

// refill deletes half the entries, and fills the table with random ones of distinct priorities and answers.
func refill(t *testing.T, random *rand.Rand, engine *Engine, entries []program.Entry, pass int) []program.Entry {
	table := &engine.program.Tables[0]
	for _, entry := range entries[:len(entries)/2] {
		if err := engine.Write(device.Write{Change: device.Delete, Entry: entry}); err != nil {
			t.Fatal(err)
		}
	}
	entries = slices.Clone(entries[len(entries)/2:])
	for _, number := range random.Perm(2 * table.Size) {
		entry := program.Entry{Args: []uint32{uint32(3*number + pass + 1)}}
		if table.Prioritised() {
			entry.Priority = int32(entry.Args[0])
		}
		for _, key := range table.Keys {
			entry.Match = append(entry.Match, randomMatch(random, key))
		}
		if engine.Write(device.Write{Entry: entry}) == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}
