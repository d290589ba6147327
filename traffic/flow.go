package traffic

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"coppice/model"
	"coppice/traffic/packet"
)

// endpoint is an address, in the words of model.Sources, and a port.
type endpoint struct {
	address [4]uint32
	port    uint32
}

// FlowKey is a 5-tuple.
type FlowKey struct {
	from, to       endpoint
	protocol, ipv6 uint32
}

// KeyOf is a packet's 5-tuple.
func KeyOf(v *packet.Values) FlowKey {
	return FlowKey{
		from:     endpoint{[4]uint32(v[packet.SrcAddr0:]), v[packet.SrcPort]},
		to:       endpoint{[4]uint32(v[packet.DstAddr0:]), v[packet.DstPort]},
		protocol: v[packet.Protocol], ipv6: v[packet.IsIPv6],
	}
}

// Source is the sender's address and port.
func (k FlowKey) Source() netip.AddrPort { return k.addrPort(k.from) }

// Destination is the receiver's address and port.
func (k FlowKey) Destination() netip.AddrPort { return k.addrPort(k.to) }

// Protocol is the IP protocol's number.
func (k FlowKey) Protocol() uint8 { return uint8(k.protocol) }

func (k FlowKey) addrPort(e endpoint) netip.AddrPort {
	var bytes [16]byte
	for i, word := range e.address {
		binary.BigEndian.PutUint32(bytes[4*i:], word)
	}
	if k.ipv6 == 0 {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(bytes[12:])), uint16(e.port))
	}
	return netip.AddrPortFrom(netip.AddrFrom16(bytes), uint16(e.port))
}

func (k FlowKey) reversed() FlowKey {
	k.from, k.to = k.to, k.from
	return k
}

// undirected is equal for the two directions of a flow.
func (k FlowKey) undirected() FlowKey {
	k.ipv6 = 0 // a switch hashes only the addresses' words
	if k.from.port < k.to.port || k.from.port == k.to.port && slices.Compare(k.from.address[:], k.to.address[:]) < 0 {
		return k.reversed()
	}
	return k
}

// FlowRecord describes a whole flow, not only the packets that are measured.
type FlowRecord struct {
	// Key is that of the first packet.
	Key        FlowKey
	Start, End time.Time
	// Bytes is the sum of the packets' model.IPLength.
	Packets, Bytes int64
}

// Flow is a flow that a Meter has seen.
type Flow struct {
	FlowRecord
	// Number counts a Meter's flows from 0.
	Number int

	lastTicks uint32
	// measured holds what has been measured in both directions, forward, and backward.
	measured [3]history
	running  []uint32
}

// history is what is kept of a direction's packets.
type history struct{ packets, ticks, length uint32 }

func sideOf(direction model.Direction) int {
	return slices.Index([]model.Direction{model.Both, model.Forward, model.Backward}, direction)
}

// Meter measures flows as a switch with a slot for every flow would.
type Meter struct {
	config   *model.Flow
	features []model.Feature
	// sources holds the place in packet.Values of each feature's source, or -1.
	sources []int
	live    map[FlowKey]*Flow
	started int
}

// NewMeter returns a Meter of features. A header feature takes the value of the last packet measured.
func NewMeter(config *model.Flow, features []model.Feature) *Meter {
	m := &Meter{config: config, features: features, live: map[FlowKey]*Flow{}}
	for _, feature := range features {
		m.sources = append(m.sources, sourceOf(feature).Index())
	}
	return m
}

// sourceOf is what a feature is, or is a statistic of.
func sourceOf(feature model.Feature) model.Source {
	if feature.Flow != nil {
		return model.Source(feature.Flow.Of)
	}
	return feature.Header
}

// Add measures a packet, whose values include its Time, and returns its flow.
func (m *Meter) Add(v *packet.Values, at time.Time) *Flow {
	key := KeyOf(v)
	shared := key.undirected()
	flow := m.live[shared]
	if flow == nil || m.config.Expired(flow.lastTicks, v[packet.Time]) {
		flow = m.start(key, at)
		m.live[shared] = flow
	}
	flow.lastTicks, flow.End = v[packet.Time], at
	flow.Packets++
	flow.Bytes += int64(v[packet.IPLength])
	if flow.Packets <= int64(m.config.Packets) {
		m.measure(flow, v, key.from != flow.Key.from)
	}
	return flow
}

func (m *Meter) start(key FlowKey, at time.Time) *Flow {
	flow := &Flow{Key: key, Start: at, Number: m.started, running: make([]uint32, len(m.features))}
	m.started++
	for i, feature := range m.features {
		if feature.Flow != nil {
			flow.running[i] = feature.Flow.Initial()
		}
	}
	return flow
}

func (m *Meter) measure(flow *Flow, v *packet.Values, backward bool) {
	for i, feature := range m.features {
		s := feature.Flow
		if s == nil {
			flow.running[i] = v[m.sources[i]]
			continue
		}
		before := flow.measured[sideOf(s.Direction)]
		if s.Covers(int(flow.Packets), backward) && (before.packets > 0 || !s.Of.Relative()) {
			flow.running[i] = s.Fold(flow.running[i], quantity(s.Of, m.sources[i], v, before, backward))
		}
	}
	own := sideOf(model.Forward)
	if backward {
		own = sideOf(model.Backward)
	}
	for _, side := range [...]int{sideOf(model.Both), own} {
		flow.measured[side] = history{flow.measured[side].packets + 1, v[packet.Time], v[packet.IPLength]}
	}
}

func quantity(q model.Quantity, source int, v *packet.Values, before history, backward bool) uint32 {
	switch {
	case source >= 0:
		return v[source]
	case q == model.Gap:
		return uint32(max(int32(v[packet.Time]-before.ticks), 0))
	case q == model.Change:
		return max(v[packet.IPLength], before.length) - min(v[packet.IPLength], before.length)
	case q == model.Reversed && !backward:
		return 0
	}
	return 1
}

// Row appends a flow's features to buffer[:0]. They are final once the flow has all its measured packets.
func (m *Meter) Row(flow *Flow, buffer []uint32) []uint32 {
	row := append(buffer[:0], flow.running...)
	for i, feature := range m.features {
		if s := feature.Flow; s != nil && s.Take == model.Mean {
			count := int(flow.measured[sideOf(s.Direction)].packets)
			if s.Of.Relative() {
				count--
			}
			row[i] = model.MeanOf(row[i], count)
		}
	}
	return row
}
