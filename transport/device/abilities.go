package device

import (
	"context"

	"coppice/compiler/program"
)

// Watcher is a Device that notices when it may have changed behind the caller's back.
type Watcher interface {
	// Changes signals that the connection, or the right to write, was lost or regained.
	// The device may have rebooted or been written by another controller, so read it again.
	Changes() <-chan struct{}
}

// DigestSource is a Device that delivers the program's digests.
type DigestSource interface {
	// Digests enables the digest of the present program. Each element holds the values of
	// Program.Digest. Delivery is lossy, and every call returns the same channel, which is
	// never closed. Call it again after a Load or a change.
	Digests(ctx context.Context) (<-chan []uint32, error)
}

// PacketPort is a Device with a port to its controller.
type PacketPort interface {
	// SendPacket puts an Ethernet frame into the device's CPU port.
	SendPacket(ctx context.Context, frame []byte) error
	// Packets delivers the frames that leave by the CPU port. Past 4,096 unread ones, it drops them.
	Packets() <-chan []byte
}

// Usage is how full a table is, by the device's own account.
type Usage struct {
	Size, Used int
}

// UsageReporter is a Device that reports the size and occupancy of its tables.
type UsageReporter interface {
	// Usage returns a figure for each table, in the order of the program's Tables.
	Usage(ctx context.Context) ([]Usage, error)
}

// Port is a data port.
type Port struct {
	// Number is the port's number in the data plane, and Name its label on the front panel.
	Number uint32
	Name   string
	Up     bool
	// Mbps is zero if the device does not say.
	Mbps int
}

// Hardware describes a chip.
type Hardware struct {
	SKU           string
	Pipes, Stages int
}

// Inspector is a Device that describes its chip and ports.
type Inspector interface {
	Hardware(ctx context.Context) (Hardware, error)
	Ports(ctx context.Context) ([]Port, error)
}

// Trimmer is a Device that holds zero for each argument that nothing in its compiled program reads.
type Trimmer interface {
	// Trim returns a copy of the program's entries as the device would read them back.
	Trim(ctx context.Context, entries program.Entries) (program.Entries, error)
}

// AsHeld returns entries as a device would read them back.
func AsHeld(ctx context.Context, d Device, entries program.Entries) (program.Entries, error) {
	if trimmer, trims := d.(Trimmer); trims {
		return trimmer.Trim(ctx, entries)
	}
	return entries, nil
}
