package devicetest

import (
	"errors"
	"slices"
	"testing"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// Contract takes a device that has just loaded Program(size), with size at least 64,
// through every kind of write, and leaves it with no entries.
func Contract(t *testing.T, d device.Device, size int) {
	ctx := t.Context()
	loaded, err := d.Program(ctx)
	Must(t, err)
	if loaded.Hash() != Program(size).Hash() {
		t.Fatal("the device returns another program than was loaded")
	}
	Holds(t, d, nil)

	writes := Inserts(18)
	writes = append(writes, device.Write{Change: device.Modify, Table: Selector, Entry: program.Entry{Args: []uint32{1}}})
	Must(t, d.Write(ctx, writes))
	Holds(t, d, writes)

	writes[1].Entry.Args, writes[2].Entry.Args = []uint32{0xffffffff}, []uint32{0xffff, 7}
	Must(t, d.Write(ctx, As(device.Modify, writes[1:3])))
	Holds(t, d, writes)
	only, err := d.Read(ctx, Hosts)
	if Must(t, err); len(only[Hosts]) != 18 || only.Len() != 18 {
		t.Errorf("reading one table of 18 entries gave %d, and %d in all", len(only[Hosts]), only.Len())
	}

	// The second exists already, and the third does not.
	mixed := []device.Write{Rule(7, 1), writes[0], As(device.Delete, []device.Write{Rule(8, 1)})[0], Rule(9, 0)}
	var failed *device.WriteError
	if err := d.Write(ctx, mixed); !errors.As(err, &failed) || errors.Is(err, device.ErrTableFull) {
		t.Fatalf("a batch with two bad writes: %v", err)
	}
	if len(failed.Refusals) != 2 || failed.Refusals[0].Index != 1 || failed.Refusals[1].Index != 2 {
		t.Errorf("refusals: %+v, want those of writes 1 and 2", failed.Refusals)
	}
	writes = append(writes, mixed[0], mixed[3])
	Holds(t, d, writes)

	usage, err := d.(device.UsageReporter).Usage(ctx)
	if Must(t, err); usage[Rules].Used != 20 || usage[Hosts].Used != 18 || usage[Hosts].Size < size-2 {
		t.Errorf("usage: %+v", usage)
	}
	counts, err := d.Counters(ctx)
	if Must(t, err); len(counts) != 1 || !slices.Equal(counts[0], make([]uint64, 8)) {
		t.Errorf("counters with no traffic: %v", counts)
	}

	Must(t, d.Write(ctx, As(device.Delete, writes)))
	Holds(t, d, nil)
}

// FillsUp checks that writing on past the size of Rules ends in device.ErrTableFull.
func FillsUp(t *testing.T, d device.Device, size int) {
	rules := slices.DeleteFunc(Inserts(size+1024), func(write device.Write) bool { return write.Table != Rules })
	var failed *device.WriteError
	if err := d.Write(t.Context(), rules); !errors.Is(err, device.ErrTableFull) || !errors.As(err, &failed) {
		t.Fatalf("overfilling a table: %v", err)
	}
	if got := failed.Refusals[0]; got.Table != Rules || got.TableName != "rules" {
		t.Errorf("the refusal names table %d, %s", got.Table, got.TableName)
	}
}
