package fleet

import (
	"encoding/json"
	"fmt"
	"time"

	"coppice/compiler"
	"coppice/resources"
)

// MaxStatusBytes bounds an encoded Status.
const MaxStatusBytes = 128 << 10

// maxProblemRunes keeps a compiler's whole log out of a status.
const maxProblemRunes = 1000

// Status is what a switch says of itself.
type Status struct {
	Identity
	AgentVersion string `json:"agent_version,omitempty"`

	// Generation is that of the newest Desired that the agent has finished
	// with: it is installed, or Problems says why it is not.
	Generation uint64 `json:"generation"`
	// Activity is what the agent is busy with, such as "downloading" or "compiling"; empty when idle.
	Activity string    `json:"activity,omitempty"`
	Running  *Running  `json:"running,omitempty"`
	Problems []Problem `json:"problems,omitempty"`

	// Available is the budget by the switch's own probes and files; Budget is that within the operator's limits.
	Available resources.Budget `json:"available"`
	Budget    resources.Budget `json:"budget"`
	// Sources says where each figure of Budget came from, by its JSON name.
	Sources map[string]string `json:"sources,omitempty"`
	// Cores and MemoryBytes are what the agent may use. Sources names them "cores" and "memory".
	Cores       int   `json:"cores,omitempty"`
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
	// Tables is the device's own account of the classifier's tables.
	Tables map[string]TableUsage `json:"tables,omitempty"`
	// FeaturePorts are the ports on which the switch's own configuration believes a feature header.
	FeaturePorts []uint32 `json:"feature_ports,omitempty"`
	// Guest is set when the classifier runs inside an operator's host program.
	Guest bool `json:"guest,omitempty"`
	// Reload is the switch's setting for loading another program.
	Reload string `json:"reload,omitempty"`

	// Packets counts the running model's verdicts by class name, and Unclassified the other packets, which Reasons divides.
	Packets        map[string]uint64 `json:"packets,omitempty"`
	Unclassified   uint64            `json:"unclassified,omitempty"`
	Reasons        map[string]uint64 `json:"reasons,omitempty"`
	Adaptations    uint64            `json:"adaptations,omitempty"`
	Reloads        uint64            `json:"reloads,omitempty"`
	DroppedReports uint64            `json:"dropped_reports,omitempty"`
}

// TableUsage is how full a table is.
type TableUsage struct {
	Size int `json:"size"`
	Used int `json:"used"`
}

// Identity is the part of a Status that the Link fills in.
type Identity struct {
	Version     int               `json:"version"`
	Switch      string            `json:"switch"`
	Labels      map[string]string `json:"labels,omitempty"`
	TrustedKeys []string          `json:"trusted_keys,omitempty"`
	// HeartbeatSeconds is the longest that the switch stays silent.
	HeartbeatSeconds float64 `json:"heartbeat_seconds"`
	// Accepted is the generation of the newest instruction that passed verification.
	Accepted uint64 `json:"accepted,omitempty"`
	// Refused is the generation that a refused instruction claims. Problems has the reason.
	Refused uint64 `json:"refused,omitempty"`
	// Stopped is set in the last status of an agent that was shut down.
	Stopped bool `json:"stopped,omitempty"`
}

// Running is what a switch classifies with.
type Running struct {
	// Assignment is the Generation of the Assignment in force; zero for a local model.
	Assignment uint64 `json:"assignment"`
	// Model is the model file's digest.
	Model     string           `json:"model"`
	ModelName string           `json:"model_name,omitempty"`
	Plan      compiler.Summary `json:"plan"`
	// Method is how the last adaptation reached the device, such as "entries" or "reload".
	Method string `json:"method,omitempty"`
	// AdaptMillis is how long it took.
	AdaptMillis float64   `json:"adapt_ms"`
	Since       time.Time `json:"since,omitzero"`
	// Writes counts the entries that it wrote.
	Writes int `json:"writes"`
	// Step is the smaller pruning that ran in between, if the two plans did not fit together.
	Step *compiler.Summary `json:"step,omitempty"`
	// Enforcing is set while policies act on packets.
	Enforcing bool `json:"enforcing,omitempty"`
	// ReloadGain is the quality that a reload would add, were it allowed.
	ReloadGain float64 `json:"reload_gain,omitempty"`
}

// DecodeStatus reads a status message.
func DecodeStatus(data []byte) (Status, error) {
	var status Status
	if err := decodeMessage(data, MaxStatusBytes, &status, &status.Version); err != nil {
		return Status{}, err
	}
	return status, CheckName(status.Switch)
}

// decodeMessage reads JSON into message, of which version is a field.
func decodeMessage(data []byte, limit int, message any, version *int) error {
	if len(data) > limit {
		return fmt.Errorf("the message has %d bytes, over the limit of %d", len(data), limit)
	}
	err := json.Unmarshal(data, message)
	if *version > Version || err == nil && *version != Version {
		return fmt.Errorf("the message has format %d; this program reads format %d", *version, Version)
	}
	return err
}
