// Package program describes a data-plane program and its table entries as
// plain data. The P4 renderer, the cost model and the simulator all read it,
// and none of them knows what kind of model it encodes.
//
// Every name in a Program is a P4 identifier made by Coppice, never user text.
package program

import (
	"encoding/json"

	"coppice/model"
)

// Program is the shape of a classifier: all that can change only by a reload.
type Program struct {
	// Packets selects the packets for which the Valid field is 1.
	Packets model.Packets `json:"packets"`

	Fields    []Field    `json:"fields"`
	Actions   []Action   `json:"actions"`
	Tables    []Table    `json:"tables"`
	Counters  []Counter  `json:"counters,omitempty"`
	Registers []Register `json:"registers,omitempty"`
	// Steps run in order, once in each round, for every packet.
	Steps []Step `json:"steps"`

	Loop  Loop   `json:"loop,omitzero"`
	Shims []Shim `json:"shims,omitempty"`
	// Echo lists the fields that precede a packet sent back by the Echo field,
	// each big-endian in 8, 16 or 32 bits.
	Echo []string `json:"echo,omitempty"`
	// Digest lists the fields sent to the agent when the SendDigest field is 1.
	Digest []string `json:"digest,omitempty"`

	// Shapes holds each encoder's description of what it declared, so that a
	// program built elsewhere can be filled here. The three readers ignore it.
	Shapes map[string]json.RawMessage `json:"shapes,omitempty"`
}

// Field is a value of 1 to 32 bits that travels with a packet. One that is not
// from a Source, a Shim or the Loop is zero at the start of each round.
type Field struct {
	Name   string `json:"name"`
	Bits   int    `json:"bits"`
	Signed bool   `json:"signed,omitempty"`
	// Source is set for a field that the host supplies; such a field is read-only.
	Source model.Source `json:"source,omitempty"`
}

// Fields with these names are the contract between a classifier and its host.
// A program declares those that it uses.
const (
	// Valid (1 bit, from the host) is 1 for a whole packet that Packets selects.
	Valid = "valid"
	// Round (8 bits, from the host) counts the rounds that the packet has finished.
	Round = "round"

	// Again (1 bit) asks for another round. The host then ignores the fields below.
	Again = "again"
	// Policy (8 bits) is one of the Policy constants, and PolicyArg (16 bits) its DSCP or port.
	Policy    = "policy"
	PolicyArg = "policy_arg"
	// Exempt (1 bit) tells the host to ignore Policy.
	Exempt = "exempt"
	// SendDigest (1 bit) sends the Digest fields to the agent.
	SendDigest = "send_digest"

	// Forward (1 bit) and EgressPort (9 bits) are set by the built-in host's port
	// map. A packet with neither Forward nor Echo has nowhere to go and is dropped.
	Forward    = "forward"
	EgressPort = "egress_port"
	// Echo (1 bit), also from the port map, sends the packet back where it came
	// from, behind the Echo fields, and applies no policy.
	Echo = "echo"
)

// Values of the Policy field.
const (
	PolicyCount = iota
	PolicyDSCP
	PolicyPort
	PolicyDrop
)

// Class names the field (16 bits) that holds a task's class plus one, or zero for no verdict.
func Class(task int) string { return "class_" + string(rune('0'+task)) }

// Step applies a table, or runs an action that has no parameters.
type Step struct {
	// When lists conditions that must all hold.
	When   []Condition `json:"when,omitempty"`
	Table  string      `json:"table,omitempty"`
	Action string      `json:"action,omitempty"`
	// Host marks a step of the built-in host, which stands outside the guest control.
	// Such steps come before or after all others.
	Host bool `json:"host,omitempty"`
	// Pins ties the step to stages of the chip, in rising order. Without any, the P4 compiler chooses.
	Pins []Pin `json:"pins,omitempty"`
}

// Pin puts a step, or a part of its table, in one stage.
type Pin struct {
	Stage int `json:"stage"`
	// Rows is the table's share there. It is zero in the last pin, which takes the rest.
	Rows int `json:"rows,omitempty"`
}

// Condition holds when Field equals Value or, with Not, when it differs.
// Two steps whose conditions contradict each other may share a stage and a register.
type Condition struct {
	Field Ref    `json:"field"`
	Value uint32 `json:"value"`
	Not   bool   `json:"not,omitempty"`
}

// Is makes the condition that a whole field equals a value.
func Is(field string, value uint32) Condition { return Condition{Field: Whole(field), Value: value} }

// IsNot makes the condition that a whole field differs from a value.
func IsNot(field string, value uint32) Condition {
	return Condition{Field: Whole(field), Value: value, Not: true}
}

// Ref is a field, or the Bits bits of it from Low upwards. A slice is unsigned.
type Ref struct {
	Name string `json:"name"`
	Low  int    `json:"low,omitempty"`
	// Bits is zero for the whole field.
	Bits int `json:"bits,omitempty"`
}

// Whole refers to all of a field.
func Whole(name string) Ref { return Ref{Name: name} }

// Slice refers to part of a field.
func Slice(name string, low, bits int) Ref { return Ref{Name: name, Low: low, Bits: bits} }

// Loop lets a packet pass through the steps again. Two rounds resubmit; more recirculate.
type Loop struct {
	// Rounds is the most that a packet takes. Zero means one.
	Rounds int `json:"rounds,omitempty"`
	// Keep lists the fields whose values reach the next round.
	Keep []string `json:"keep,omitempty"`
}

// Shim is a header laid out like a VLAN tag, and placed after those: its EtherType,
// then Fields, each big-endian in exactly 8, 16 or 32 bits. The EtherType of what
// follows comes next. A packet holds each shim at most once, in the program's order.
type Shim struct {
	Name      string   `json:"name"`
	EtherType uint16   `json:"ether_type"`
	Fields    []string `json:"fields"`
	// Present names a 1-bit field that is 1 if the packet came with the header.
	Present string `json:"present"`
	// Emit names a 1-bit field that says whether the packet leaves with the header,
	// holding the fields' last values. Without it, the header leaves as it came.
	Emit string `json:"emit,omitempty"`
}

// Counter is an array of packet counts. Only one table's actions may count in it.
type Counter struct {
	Name string `json:"name"`
	Size int    `json:"size"`
}
