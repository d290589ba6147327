package resources

import (
	"cmp"
	"fmt"
)

// Chip is what a kind of switch has.
type Chip struct {
	Name   ChipName
	Stages int
	// TCAMBlocks and SRAMBlocks are per stage, and zero on a software switch, which has no such limit.
	TCAMBlocks, SRAMBlocks int
	// Containers counts the 8-, 16- and 32-bit containers of the packet header vector (PHV).
	Containers [3]int
	// GroupWriters is how many containers of one PHV group have an ALU.
	GroupWriters int
	// RegisterBlocks is the most SRAM that the P4 compiler can place for one register, with its spare block.
	RegisterBlocks int
	// ResubmitBytes is what a resubmitted packet can take along.
	ResubmitBytes int
}

// Figures that both Tofino generations share.
const (
	// TCAMRows is the depth of a TCAM block, and SRAMRows that of an SRAM block.
	TCAMRows = 512
	SRAMRows = 1024
	// GroupContainers is the size of a PHV group. An operation's fields must all be in one group.
	GroupContainers = 16
	// DigestBytes is the most that a digest holds.
	DigestBytes = 47

	sramWordBits = 128
)

var chips = map[ChipName]Chip{
	Tofino1: {Name: Tofino1, Stages: 12, TCAMBlocks: 24, SRAMBlocks: 80, Containers: [3]int{64, 96, 64}, GroupWriters: 16, RegisterBlocks: 36, ResubmitBytes: 8},
	Tofino2: {Name: Tofino2, Stages: 20, TCAMBlocks: 24, SRAMBlocks: 80, Containers: [3]int{64, 96, 64}, GroupWriters: 12, RegisterBlocks: 24, ResubmitBytes: 16},
	// BMv2 has no stages; the figure only bounds a search.
	BMv2: {Name: BMv2, Stages: 256, ResubmitBytes: 1 << 16},
}

// ChipOf returns a chip's profile. The empty name means Tofino 1.
func ChipOf(name ChipName) (Chip, error) {
	chip, known := chips[cmp.Or(name, Tofino1)]
	if !known {
		return Chip{}, fmt.Errorf("unknown chip %.40q: use %s, %s or %s", name, Tofino1, Tofino2, BMv2)
	}
	return chip, nil
}

// Hardware reports whether the chip is an ASIC, with limits on memory and arithmetic.
func (c Chip) Hardware() bool { return c.TCAMBlocks > 0 }

// capacity is what one stage of a Tofino holds.
func (c Chip) capacity() Cost {
	return Cost{
		TCAMBlocks: c.TCAMBlocks, SRAMBlocks: c.SRAMBlocks, MapRAMs: 48,
		Tables: 16, TernaryTables: 8, TernaryGroups: 12, ExactBytes: 128, HashGroups: 8, HashUnits: 6,
		Counters: 4, Registers: 4, ActionBytes: 128, Actions: 64,
	}
}
