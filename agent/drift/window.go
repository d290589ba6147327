// Package drift turns readings of a switch's counters into windows of class
// counts and histograms, and tells when the traffic has changed.
package drift

import "time"

// Format is the version of a Window's JSON.
const Format = 1

// Window is what one switch counted over a span of time, and the verdict on it.
type Window struct {
	Format int `json:"format"`
	// Index counts a monitor's windows from 0.
	Index int       `json:"window"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	Counts
	Verdict
	Histograms []Histogram `json:"histograms,omitempty"`
}

// Counts says how packets were classified.
type Counts struct {
	// Classes counts the packets of each class of the first task, by name.
	Classes      map[string]uint64 `json:"classes,omitempty"`
	Unclassified uint64            `json:"unclassified"`
	// Reasons divides Unclassified.
	Reasons map[string]uint64 `json:"reasons,omitempty"`
	// NoSlot counts those of the packets above whose flow found its slot taken.
	NoSlot uint64 `json:"no_slot,omitempty"`
}

// State is how traffic stands to what the detector expects.
type State string

// The states.
const (
	// NoVerdict is for too little traffic, or a model that has been replaced.
	NoVerdict State = "no_verdict"
	// Learning is for the first windows, which show how bursty the traffic is and make the baseline of a model that has none.
	Learning State = "learning"
	Steady   State = "steady"
	// Drifted lasts from an alarm until the traffic is like the baseline again.
	Drifted State = "drifted"
)

// Verdict is the detector's judgement of a window.
type Verdict struct {
	State State `json:"state"`
	// Drift is true only in the window that raises an alarm.
	Drift bool `json:"drift"`
	// Distance is how far the window lies from what was expected, and Threshold how far it may.
	Distance  float64 `json:"distance"`
	Threshold float64 `json:"threshold"`
	// FromBaseline and FromPrevious are the largest of the histograms' distances.
	FromBaseline float64 `json:"from_baseline"`
	FromPrevious float64 `json:"from_previous"`
	// Moved names the features behind an alarm, the one that moved most first.
	Moved []string `json:"moved,omitempty"`
	// Learned is set if the baseline came from the first windows rather than from training.
	Learned bool `json:"baseline_learned,omitempty"`
}

// Histogram is one feature's counts in a window.
type Histogram struct {
	Feature string `json:"feature"`
	// Edges holds the largest value of each bin but the last.
	Edges []uint32 `json:"edges"`
	// RealEdges holds the same in the training data's units, for a feature that has a scale.
	RealEdges []float64 `json:"real_edges,omitempty"`
	Counts    []uint64  `json:"counts"`
	// Baseline holds the baseline's counts in the same bins, once there is one.
	Baseline []uint64 `json:"baseline,omitempty"`
	// FromBaseline and FromPrevious are total variation distances: the share of packets that changed bins.
	FromBaseline float64 `json:"from_baseline"`
	FromPrevious float64 `json:"from_previous"`
}
