// Package compiler turns a Plan into a Program and its entries. It builds the
// frame that all model kinds share (features, banks, verdicts, policies,
// counters); each encoding lives in a sub-package and supplies a Part.
package compiler

import (
	"net/netip"

	"coppice/compiler/program"
	"coppice/model"
)

// Plan is one way to run a model on a switch.
type Plan struct {
	Summary
	// Model is the model as deployed, pruned or narrowed. Its evaluator defines the plan's answers.
	Model   *model.Model
	Program *program.Program

	parts []Part
	frame *frame
}

// Summary holds the figures by which plans are compared.
type Summary struct {
	Encoding string `json:"encoding"`
	Depth    int    `json:"depth"`
	// Bit is the width up to which features are matched by ternary entries rather than ranges.
	Bit    int `json:"bit"`
	Rounds int `json:"rounds"`
	// LoopShare is the share of the model's training rows that need more than one round.
	LoopShare  float64 `json:"loop_share"`
	Stages     int     `json:"stages"`
	Leaves     int     `json:"leaves"`
	Entries    int     `json:"entries"`
	TCAMBlocks int     `json:"tcam_blocks"`
	SRAMBlocks int     `json:"sram_blocks"`
	F1         float64 `json:"f1"`
	// Quality is the plan's score by Metric, on the rows that ScoredOn names.
	Quality  float64      `json:"quality"`
	Metric   model.Metric `json:"metric"`
	ScoredOn string       `json:"scored_on"`
	Reward   float64      `json:"reward"`
}

// Settings is what the operator can change by entries alone.
type Settings struct {
	// Policies gives the policy of a class of the first task, by name. Other classes are only counted.
	Policies map[string]Policy `json:"policies,omitempty" toml:"policies"`
	// QualityFloor is the quality below which a plan only counts.
	QualityFloor float64 `json:"quality_floor,omitempty" toml:"quality_floor"`
	// Exempt lists prefixes whose packets, sent or received, no policy touches.
	Exempt []netip.Prefix `json:"exempt,omitempty" toml:"exempt"`
	// FeaturePorts lists the ports on which a feature header is believed.
	FeaturePorts []uint32 `json:"feature_ports,omitempty" toml:"feature_ports"`
	// PortMap gives the built-in host's egress port for each ingress port.
	PortMap map[uint32]uint32 `json:"port_map,omitempty" toml:"-"`
	// EchoPorts lists ports whose packets the built-in host sends back with their verdicts.
	EchoPorts []uint32 `json:"echo_ports,omitempty" toml:"-"`
	// BinEdges replaces the histogram edges of features, by name.
	BinEdges map[string][]uint32 `json:"bin_edges,omitempty" toml:"-"`
	// Generation tells one installed model from the next, wherever state outlives an update.
	Generation uint32 `json:"generation,omitempty" toml:"-"`
}

// Entries returns all that a device must hold for the plan to be live in a bank:
// that bank's rows, the shared rows and the selector's.
func (p *Plan) Entries(bank int, settings Settings) (program.Entries, error) {
	panic("not built yet")
}

// Part is a piece of a program: an encoding of a model, or something beside it.
type Part interface {
	// Declare adds the part's fields, actions, tables and steps.
	Declare(b *Builder)
	// Fill adds the part's entries for one bank.
	Fill(f *Filler)
}

// Builder collects a program from its parts.
type Builder struct{}

// Filler collects the entries of one bank from a plan's parts.
type Filler struct{}

type frame struct{}
