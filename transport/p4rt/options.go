package p4rt

import "coppice/transport/link"

// Target is a kind of P4Runtime server. Each wants its device config packed in its own way.
type Target string

// The targets.
const (
	Simulator Target = "simulator"
	BMv2      Target = "bmv2"
	Stratum   Target = "stratum"
	SDE       Target = "sde"
)

// Options says how to reach a device and as whom.
type Options struct {
	link.Options
	// Target is needed only to load a program into a Tofino. If it is empty, a
	// pipeline without files is for the simulator, and any other for BMv2.
	Target Target
	// DeviceID is 0 on BMv2, the SDE and the simulator unless they are told otherwise, and 1 on Stratum.
	DeviceID uint64
	// Role names the P4Runtime role to hold. Empty is the default role.
	Role string
	// ElectionID is what the client bids, and only while the role has no primary.
	// The default is 1, which any other controller can outbid.
	ElectionID uint64
	// Reclaim lets the client bid the highest id that the server remembers, when the role
	// has no primary. Set it only if no other controller is meant to hold the role: one
	// that comes back with its old id is turned away. A named Role implies it.
	Reclaim bool
}
