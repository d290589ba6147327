package recordtest

import (
	"errors"
	"slices"
	"testing"

	"coppice/transport/device"
	"coppice/transport/device/devicetest"
)

// Session is what is recorded. It fills a device whose program has no entries yet,
// calls traffic, which must leave Counters set, and empties the device again.
func (r *Recording) Session(t *testing.T, d device.Device, traffic func()) {
	ctx := t.Context()
	p, err := d.Program(ctx)
	devicetest.Must(t, err)
	devicetest.Holds(t, d, nil)
	devicetest.Must(t, d.Write(ctx, r.Writes))
	devicetest.Holds(t, d, r.Writes)

	held := r.Writes[slices.IndexFunc(r.Writes, func(write device.Write) bool { return write.Change == device.Insert })]
	var failed *device.WriteError
	err = d.Write(ctx, append(devicetest.As(device.Modify, []device.Write{held}), held))
	if !errors.As(err, &failed) || len(failed.Refusals) != 1 || failed.Refusals[0].Index != 1 || errors.Is(err, device.ErrTableFull) {
		t.Errorf("modifying an entry and then inserting it again: %v", err)
	}

	traffic()
	if counts, err := d.Counters(ctx); err != nil || !slices.EqualFunc(counts, r.Counters, slices.Equal) {
		t.Errorf("the counters are not the simulator's: %v", err)
	}
	usage, err := d.(device.UsageReporter).Usage(ctx)
	if devicetest.Must(t, err); usage[held.Table].Used == 0 || usage[held.Table].Size != p.Tables[held.Table].Size {
		t.Errorf("the usage of table %d is %+v", held.Table, usage[held.Table])
	}
	if inspector, can := d.(device.Inspector); can {
		inspect(t, inspector)
	}
	devicetest.Must(t, d.Write(ctx, devicetest.As(device.Delete, r.Writes)))
	devicetest.Holds(t, d, nil)
}

func inspect(t *testing.T, d device.Inspector) {
	if hardware, err := d.Hardware(t.Context()); err != nil || hardware.Pipes != 4 || hardware.Stages != 12 || hardware.SKU == "" {
		t.Errorf("a Tofino 1 is described as %+v, %v", hardware, err)
	}
	ports, err := d.Ports(t.Context())
	if err != nil || !slices.ContainsFunc(ports, func(port device.Port) bool { return port.Number == 1 && port.Mbps >= 10_000 }) {
		t.Errorf("the ports are %+v, %v", ports, err)
	}
}
