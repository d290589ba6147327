package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"slices"
	"time"

	"coppice/compiler"
	"coppice/model"
	"coppice/resources"
)

// Version is the format of every message that this package writes.
const Version = 1

// Blob names stored bytes by their content.
type Blob struct {
	// Digest is the SHA-256 of the bytes, in hexadecimal.
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// BlobOf names data.
func BlobOf(data []byte) Blob {
	sum := sha256.Sum256(data)
	return Blob{Digest: hex.EncodeToString(sum[:]), Size: int64(len(data))}
}

// ShortDigest is the part of a digest that people read.
func ShortDigest(digest string) string { return digest[:min(len(digest), 8)] }

// Assignment says what a switch is to run.
type Assignment struct {
	// Generation is that of the instruction that first held this assignment.
	Generation uint64 `json:"generation,omitempty"`
	// Model is a model file. If it is zero, the switch is to classify nothing.
	Model     Blob   `json:"model,omitzero"`
	ModelName string `json:"model_name,omitempty"`
	// Programs were compiled by the operator, for switches that have no compiler.
	Programs []Blob            `json:"programs,omitempty"`
	Settings compiler.Settings `json:"settings,omitzero"`
	// Limits caps the switch's budget. A zero field caps nothing.
	Limits resources.Budget `json:"limits,omitzero"`
	Metric model.Metric     `json:"metric,omitempty"`
	Paper  bool             `json:"paper,omitempty"`
	// SampleFlowKeys asks for addresses and ports in the samples taken after an alarm.
	SampleFlowKeys bool `json:"sample_flow_keys,omitempty"`
	// Next is a share of a network to hold in the spare bank, for the packets that other switches start with it first.
	Next *Assignment `json:"next,omitempty"`
}

// Blobs lists the files of an assignment, the model first.
func (a Assignment) Blobs() []Blob {
	blobs := append([]Blob{a.Model}, a.Programs...)
	if a.Next != nil {
		blobs = append(blobs, a.Next.Blobs()...)
	}
	return blobs
}

// HasModel reports whether there is anything to run.
func (a Assignment) HasModel() bool { return a.Model.Digest != "" }

// Limits caps a switch's budget whatever it runs. A zero field caps nothing.
type Limits struct {
	// Generation is that of the instruction that first held these limits.
	Generation uint64 `json:"generation,omitempty"`
	resources.Budget
}

// Instruction is the desired state of a whole fleet. It is signed and replaced
// as one, so no part of it can be withheld or mixed with an older one.
type Instruction struct {
	Fleet      string `json:"fleet"`
	Generation uint64 `json:"generation"`
	// Origin is the generation of the first instruction that this one descends
	// from. It moves only when the server has lost all instructions.
	Origin      uint64            `json:"origin"`
	Assignments Rules[Assignment] `json:"assignments,omitempty"`
	Limits      Rules[Limits]     `json:"limits,omitempty"`
	Rollout     *Rollout          `json:"rollout,omitempty"`
	// Undo is the generation whose assignments a rollback restores; zero for none at all.
	Undo uint64 `json:"undo,omitempty"`
	// Midway marks assignments that are a step in the push of a placement. A rollback goes on past them.
	Midway bool   `json:"midway,omitempty"`
	Change Change `json:"change"`
}

// Rollout is an assignment on its way through a fleet, in the order of the switches' names.
type Rollout struct {
	Rule[Assignment]
	// Through is the last name that it has reached.
	Through string `json:"through"`
	Author  string `json:"author,omitempty"`
}

// Change says who wrote an instruction, when and why.
type Change struct {
	Author  string    `json:"author,omitempty"`
	Time    time.Time `json:"time"`
	Summary string    `json:"summary"`
}

// Desired is one switch's part of an instruction. The switch saves it as JSON.
type Desired struct {
	// Generation is that of the newest instruction accepted; zero before the first.
	Generation uint64     `json:"generation"`
	Assignment Assignment `json:"assignment,omitzero"`
	Limits     Limits     `json:"limits,omitzero"`
}

// SameWork reports whether d and other differ at most in the instruction's
// generation, as they do when it was changed for other switches.
func (d Desired) SameWork(other Desired) bool {
	d.Generation = other.Generation
	return reflect.DeepEqual(d, other)
}

// For returns a switch's part. What the switch holds from before Origin stays
// until a rule replaces it, so that a server's loss takes nothing away.
func (i *Instruction) For(name string, labels map[string]string, held Desired) Desired {
	desired := Desired{Generation: i.Generation}
	if held.Assignment.Generation < i.Origin {
		desired.Assignment = held.Assignment
	}
	if held.Limits.Generation < i.Origin {
		desired.Limits = held.Limits
	}
	assignments := i.Assignments
	if i.Rollout != nil && name <= i.Rollout.Through {
		assignments = append(slices.Clip(assignments), i.Rollout.Rule)
	}
	if rule := assignments.Match(name, labels); rule != nil {
		desired.Assignment = rule.Value
	}
	if rule := i.Limits.Match(name, labels); rule != nil {
		desired.Limits = rule.Value
	}
	return desired
}

// Blobs returns the digests of all that the instruction refers to.
func (i *Instruction) Blobs() []string {
	rules := i.Assignments
	if i.Rollout != nil {
		rules = append(slices.Clip(rules), i.Rollout.Rule)
	}
	digests := map[string]bool{}
	for _, rule := range rules {
		for _, blob := range rule.Value.Blobs() {
			digests[blob.Digest] = true
		}
	}
	delete(digests, "")
	return slices.Sorted(maps.Keys(digests))
}
