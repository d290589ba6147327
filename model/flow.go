package model

import (
	"errors"
	"fmt"
	"time"
)

// Tick is the unit of the Time source, and so of gaps and durations.
const Tick = 1024 * time.Nanosecond

// Limits and defaults of a Flow.
const (
	MaxFlowPackets     = 32
	MaxFlowTimeout     = 10 * time.Minute
	DefaultFlowTimeout = 30 * time.Second
)

// ReorderTicks is how far a packet's time may lie before that of its flow's
// last packet, as it can when the two come by different ports.
const ReorderTicks = 1 << 20

// Flow says how packets are grouped into flows and when a flow is judged. A flow
// is both directions of a 5-tuple; forward is the direction of its first packet.
type Flow struct {
	// Packets is the number of first packets that are measured. The statistics then stay as they are.
	Packets int `json:"packets"`
	// Early, if set, is the smaller number of packets from which the model may answer.
	Early int `json:"early,omitempty"`
	// TimeoutMS is the silence after which the 5-tuple's next packet starts a new flow.
	TimeoutMS int `json:"timeout_ms"`
}

// Earliest is the first packet of a flow, from 1, that can get the model's answer.
func (f *Flow) Earliest() int {
	if f.Early > 0 {
		return f.Early
	}
	return f.Packets
}

// TimeoutTicks is the timeout in units of Tick, less one than a multiple of
// four, since a slot keeps two flags in the low bits of its time.
func (f *Flow) TimeoutTicks() uint32 {
	return uint32(time.Duration(f.TimeoutMS)*time.Millisecond/Tick) | 3
}

// Expired reports whether a flow last seen at one Time has ended at another. Times may wrap.
func (f *Flow) Expired(last, now uint32) bool {
	return (now|3)-(last|3)+ReorderTicks > f.TimeoutTicks()+ReorderTicks
}

func (f *Flow) validate(m *Model) error {
	if err := f.Check(m.Features); err != nil {
		return err
	}
	for _, feature := range m.Features {
		if feature.Flow != nil {
			return nil
		}
	}
	return errors.New("no feature is a statistic of a flow")
}

// Check reports whether a switch can measure the features over such flows.
func (f *Flow) Check(features []Feature) error {
	switch {
	case f.Packets < 1 || f.Packets > MaxFlowPackets:
		return fmt.Errorf("a flow is measured over 1 to %d packets, not %d", MaxFlowPackets, f.Packets)
	case f.Early < 0 || f.Early > f.Packets:
		return fmt.Errorf("an early verdict at packet %d is not within the %d measured", f.Early, f.Packets)
	case f.TimeoutMS < 1 || int64(f.TimeoutMS) > MaxFlowTimeout.Milliseconds():
		return fmt.Errorf("a flow's timeout is from 1 ms to %v, not %d ms", MaxFlowTimeout, f.TimeoutMS)
	}
	for _, feature := range features {
		if err := f.checkFeature(feature); err != nil {
			return fmt.Errorf("feature %q: %w", feature.Name, err)
		}
	}
	return nil
}

func (f *Flow) checkFeature(feature Feature) error {
	s := feature.Flow
	switch {
	case feature.Carried():
		return errors.New("it is carried, but a model of flows has only what a switch measures: tie it to a statistic with --map, or leave out --packets")
	case s == nil:
		return nil
	case !s.known():
		return fmt.Errorf("unknown statistic %q", s)
	case s.Packet > f.Packets:
		return fmt.Errorf("packet %d is not among the %d measured", s.Packet, f.Packets)
	case feature.Bits != s.Bits() || feature.Scale != nil:
		return fmt.Errorf("%v has %d bits and no scale", s, s.Bits())
	}
	return nil
}
