package resources

import (
	"fmt"
	"math/bits"
)

// Cost is a use of what each stage of a chip has a fixed amount of.
type Cost struct {
	TCAMBlocks int `json:"tcam_blocks"`
	SRAMBlocks int `json:"sram_blocks"`
	// MapRAMs go with the SRAM blocks of counters and registers.
	MapRAMs       int `json:"map_rams"`
	Tables        int `json:"tables"`
	TernaryTables int `json:"ternary_tables"`
	// TernaryGroups is the width of ternary keys in TCAM blocks, and ExactBytes that of exact keys in bytes.
	TernaryGroups int `json:"ternary_groups"`
	ExactBytes    int `json:"exact_bytes"`
	// HashGroups address exact tables. HashUnits carry 16 bits of a hash, or a field used as a cell's index.
	HashGroups  int `json:"hash_groups"`
	HashUnits   int `json:"hash_units"`
	Counters    int `json:"counters"`
	Registers   int `json:"registers"`
	ActionBytes int `json:"action_bytes"`
	Actions     int `json:"actions"`
}

// Resource names something that a program can run short of.
type Resource string

// The resources. Operations means that the chip cannot do something at any size.
const (
	Stages        Resource = "stages"
	TCAM          Resource = "TCAM blocks"
	SRAM          Resource = "SRAM blocks"
	MapRAMs       Resource = "map RAMs"
	Tables        Resource = "logical tables"
	TernaryTables Resource = "ternary tables"
	TernaryKey    Resource = "ternary key width"
	ExactKey      Resource = "exact key width"
	HashGroups    Resource = "hash groups"
	HashUnits     Resource = "hash units"
	Counters      Resource = "counter units"
	Registers     Resource = "register units"
	ActionData    Resource = "action data"
	Instructions  Resource = "instruction memory"
	Containers    Resource = "PHV containers"
	Operations    Resource = "supported operations"
)

// FitError says why a program does not fit.
type FitError struct {
	// Table is the table or action at fault, or empty if it is the whole program.
	Table    string
	Resource Resource
	Detail   string
}

func (e *FitError) Error() string {
	subject := "the program"
	if e.Table != "" {
		subject = e.Table
	}
	if e.Resource == Operations {
		return fmt.Sprintf("the chip cannot run %s: %s", subject, e.Detail)
	}
	return fmt.Sprintf("%s is short of %s: %s", subject, e.Resource, e.Detail)
}

func unsupported(table, format string, args ...any) error {
	return &FitError{table, Operations, fmt.Sprintf(format, args...)}
}

func (c *Cost) add(other *Cost) {
	c.TCAMBlocks += other.TCAMBlocks
	c.SRAMBlocks += other.SRAMBlocks
	c.MapRAMs += other.MapRAMs
	c.Tables += other.Tables
	c.TernaryTables += other.TernaryTables
	c.TernaryGroups += other.TernaryGroups
	c.ExactBytes += other.ExactBytes
	c.HashGroups += other.HashGroups
	c.HashUnits += other.HashUnits
	c.Counters += other.Counters
	c.Registers += other.Registers
	c.ActionBytes += other.ActionBytes
	c.Actions += other.Actions
}

// short names a resource of which c is more than limit, or is empty.
func (c *Cost) short(limit *Cost) Resource {
	for _, row := range [...]struct {
		resource Resource
		over     bool
	}{
		{TernaryKey, c.TernaryGroups > limit.TernaryGroups},
		{TCAM, c.TCAMBlocks > limit.TCAMBlocks},
		{SRAM, c.SRAMBlocks > limit.SRAMBlocks},
		{MapRAMs, c.MapRAMs > limit.MapRAMs},
		{Tables, c.Tables > limit.Tables},
		{TernaryTables, c.TernaryTables > limit.TernaryTables},
		{ExactKey, c.ExactBytes > limit.ExactBytes},
		{HashGroups, c.HashGroups > limit.HashGroups},
		{HashUnits, c.HashUnits > limit.HashUnits},
		{Counters, c.Counters > limit.Counters},
		{Registers, c.Registers > limit.Registers},
		{ActionData, c.ActionBytes > limit.ActionBytes},
		{Instructions, c.Actions > limit.Actions},
	} {
		if row.over {
			return row.resource
		}
	}
	return ""
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// ceilLog2 is the number of bits that tell n things apart.
func ceilLog2(n int) int { return bits.Len(uint(max(n, 1) - 1)) }

func ceilPow2(n int) int { return 1 << ceilLog2(n) }
