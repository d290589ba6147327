// Package model holds the model file and the plain evaluators that define the
// right answer for every packet.
package model

import "strconv"

// Limits of a model, each set above real use.
const (
	MaxFeatures = 256
	MaxTasks    = 8
	MaxClasses  = 256
	MaxNodes    = 4 << 20
)

// Model is a trained classifier with all that a switch needs to run it.
// Exactly one of Tree and Network is set.
type Model struct {
	Name     string    `json:"name,omitempty"`
	Packets  Packets   `json:"packets"`
	Features []Feature `json:"features"`
	Tasks    []Task    `json:"tasks"`

	Tree    *Tree    `json:"tree,omitempty"`
	Network *Network `json:"network,omitempty"`

	// Flow is set when any feature is a statistic of a flow.
	Flow *Flow `json:"flow,omitempty"`
	// Fallback answers, from header features alone, for flows with no verdict yet.
	Fallback *Tree `json:"fallback,omitempty"`
	// Baseline describes the training data, for drift detection.
	Baseline *Baseline `json:"baseline,omitempty"`
}

// Task is one question that the model answers.
type Task struct {
	Name    string   `json:"name,omitempty"`
	Classes []string `json:"classes"`
}

// NumberedClasses names n classes by their numbers.
func NumberedClasses(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

// Packets says which packets a model is for. A packet must be of a chosen IP
// version and a chosen transport. Ports exist only in a first fragment, so a
// later fragment is Other whatever its protocol.
type Packets struct {
	IPv4  bool `json:"ipv4,omitempty"`
	IPv6  bool `json:"ipv6,omitempty"`
	TCP   bool `json:"tcp,omitempty"`
	UDP   bool `json:"udp,omitempty"`
	Other bool `json:"other,omitempty"`
}

// AllIP selects every IP packet.
var AllIP = Packets{IPv4: true, IPv6: true, TCP: true, UDP: true, Other: true}

// Evaluate writes each task's class into classes, for a row that holds a value per feature.
func (m *Model) Evaluate(row []uint32, classes []int) {
	if m.Network != nil {
		m.Network.Evaluate(row, classes)
		return
	}
	classes[0] = m.Tree.Classify(row)
}
