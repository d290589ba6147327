// Package resources says what a switch has free and what a program costs on it.
package resources

// ChipName names a kind of switch.
type ChipName string

// The chips.
const (
	Tofino1 ChipName = "tofino1"
	Tofino2 ChipName = "tofino2"
	BMv2    ChipName = "bmv2"
)

// Budget is what the classifier may use.
type Budget struct {
	// Chip is Tofino1 if empty.
	Chip ChipName `json:"chip,omitempty" toml:"chip"`
	// Stages is the most stages for the classifier's own tables. Zero means all that the chip has.
	Stages int `json:"stages,omitempty" toml:"stages"`
	// Rules is the most entries of one copy of the model. Zero means no limit.
	Rules int `json:"rules,omitempty" toml:"rules"`
	// Rounds is the most times that a packet may pass through the pipeline. Zero means one.
	Rounds int `json:"rounds,omitempty" toml:"rounds"`
	// FlowSlots is the most flows that a flow model tracks at once. Zero means as many as fit.
	FlowSlots int `json:"flow_slots,omitempty" toml:"flow_slots"`
	// Alpha weighs quality against latency, from 0 to 1. Nil means unknown.
	Alpha *float64 `json:"alpha,omitempty" toml:"alpha"`
	// TCAMBlocks and SRAMBlocks are the free blocks of each stage. A list's last
	// number holds for the stages after it, and an empty list means all blocks.
	TCAMBlocks []int `json:"tcam_blocks,omitempty" toml:"tcam_blocks"`
	SRAMBlocks []int `json:"sram_blocks,omitempty" toml:"sram_blocks"`
}
