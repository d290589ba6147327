package resources

import (
	"math"

	"coppice/compiler/program"
)

const (
	// immediateBytes is the most action data that can stand beside an entry's key.
	immediateBytes = 4
	// overheadBits is the most that an entry can hold beside its key.
	overheadBits = 64
	versionBits  = 4
	// hashWays is the fewest SRAM blocks over which the P4 compiler spreads a hashed table.
	hashWays = 4
	// ghostBits is the part of an exact key that the row's address stands for.
	ghostBits = 10
	// CounterBits is the width of a counter's cell on Tofino.
	CounterBits = 64
)

// TableCost is what one table takes if it all lies in one stage, with its
// actions' data, counters and registers. The program must declare what the
// table refers to, but need not hold the table. On BMv2 it costs what it would on Tofino.
func TableCost(_ Chip, p *program.Program, table *program.Table) Cost {
	n := indexOf(p).needsOf(program.Step{Table: table.Name}, table)
	cost := n.cost(n.key.entries)
	n.addRegisters(&cost)
	return cost
}

// cost is what a stage spends on so many of the step's entries, registers aside.
func (n *needs) cost(entries int) Cost {
	cost := Cost{Tables: 1, Actions: n.actions, ActionBytes: n.dataBytes, HashUnits: n.hashUnits, ExactBytes: n.inputBytes}
	switch {
	case n.key.ternary:
		depth := ceilDiv(entries, TCAMRows)
		cost.TernaryTables, cost.TernaryGroups = 1, n.key.tcamWidth()
		cost.TCAMBlocks = depth * cost.TernaryGroups
		cost.SRAMBlocks = n.ternarySRAM(depth * TCAMRows)
	case n.key.bits > 0:
		cost.HashGroups = 1
		cost.ExactBytes += n.key.bytes
		cost.SRAMBlocks = n.exactSRAM(entries)
	case n.dataBytes > immediateBytes && entries > 0:
		cost.SRAMBlocks = dataBlocks(n.dataBytes, 1)
	}
	for _, counter := range n.counters {
		cost.Counters++
		addCells(&cost, counter.Size, CounterBits)
	}
	return cost
}

func (n *needs) addRegisters(cost *Cost) {
	for _, register := range n.registers {
		addRegister(cost, register)
	}
}

func addRegister(cost *Cost, register *program.Register) {
	bits := register.Bits
	if register.Pair {
		bits *= 2
	}
	cost.Registers++
	cost.ExactBytes += 2 * register.Bits / 8
	addCells(cost, register.Size, bits)
}

// addCells pays for memory that packets write, which needs a spare block.
func addCells(cost *Cost, cells, bits int) {
	blocks := ceilDiv(cells, SRAMRows*sramWordBits/bits) + 1
	cost.SRAMBlocks += blocks
	cost.MapRAMs += blocks
}

// dataBlocks is the SRAM that holds action data apart from the entries.
func dataBlocks(bytes, entries int) int {
	if bytes == 0 {
		return 0
	}
	perRow := max(1, sramWordBits/(8*ceilPow2(bytes)))
	return ceilDiv(entries, SRAMRows*perRow) * ceilDiv(8*bytes, sramWordBits)
}

// overhead is what an entry holds beside its key, with so many bytes of its action data.
func (n *needs) overhead(immediate int) int { return ceilLog2(n.actions) + n.pointerBits + 8*immediate }

// ternarySRAM is the SRAM behind TCAM rows: what each row runs, and its data.
func (n *needs) ternarySRAM(rows int) int {
	if n.overhead(0) == 0 && n.dataBytes > 0 {
		// The P4 compiler keeps all the data apart, and then needs a block to point at it after all.
		return dataBlocks(n.dataBytes, rows) + dataBlocks(1, rows)
	}
	best := math.MaxInt
	for immediate := range min(n.dataBytes, immediateBytes) + 1 {
		if overhead := n.overhead(immediate); overhead <= overheadBits || immediate == 0 {
			best = min(best, dataBlocks(ceilDiv(overhead, 8), rows)+dataBlocks(n.dataBytes-immediate, rows))
		}
	}
	return best
}

// exactSRAM is the SRAM of the cheapest packing of an exact table.
func (n *needs) exactSRAM(entries int) int {
	best := math.MaxInt
	if n.actions == 1 && n.pointerBits == 0 && n.key.bits < 20 && entries >= 1<<n.key.bits {
		// The key itself addresses the action data.
		best = dataBlocks(n.dataBytes, 1<<n.key.bits)
	}
	for immediate := range min(n.dataBytes, immediateBytes) + 1 {
		overhead := n.overhead(immediate)
		if overhead > overheadBits && immediate > 0 {
			break
		}
		entryBits := 8*n.key.storedBytes + overhead + versionBits
		for perRow := 1; perRow <= 9; perRow++ {
			width := max(ceilDiv(perRow*entryBits, sramWordBits), ceilDiv(perRow*overhead, overheadBits), ceilDiv(perRow, 5))
			depth := n.exactDepth(entries, perRow)
			best = min(best, depth*width+dataBlocks(n.dataBytes-immediate, depth*perRow*SRAMRows))
		}
	}
	return best
}

// exactDepth is the number of blocks, one above another, that hold the entries.
func (n *needs) exactDepth(entries, perRow int) int {
	hashed := max(ceilDiv(entries, perRow*SRAMRows), hashWays)
	if n.key.bits > ghostBits+8 || n.key.bits >= ghostBits && n.countsMisses {
		return hashed
	}
	// A short key needs no hashing if there is a place for each of its values.
	return min(hashed, ceilPow2(ceilDiv(1<<n.key.bits, perRow*SRAMRows)))
}
