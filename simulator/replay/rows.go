// Package replay sends captures and tables through a plan, on the simulator or
// on a device that echoes packets with their verdicts.
package replay

import (
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/simulator"
	"coppice/traffic/packet"
)

// RowPackets turns rows of a model's features into packets: header features go
// into the packet's own headers, and carried ones into the feature header.
type RowPackets struct {
	model  *model.Model
	layout uint32
	plain  packet.Values
	// sources holds each feature's place in packet.Values, or -1.
	sources []int
	shims   []packet.Shim
	header  []packet.Header
	buffer  []byte
	values  packet.Values
}

// NewRowPackets serves a model as deployed in a program. Its packets arrive on a port unless that is a feature.
func NewRowPackets(m *model.Model, p *program.Program, port uint32) *RowPackets {
	r := &RowPackets{model: m, layout: compiler.FeatureLayout(m), plain: packet.Plain(m.Packets), shims: packet.ShimsOf(p)}
	r.plain[packet.IngressPort] = port
	for _, feature := range m.Features {
		r.sources = append(r.sources, feature.Header.Index())
	}
	for i, shim := range p.Shims {
		if shim.Name == compiler.FeatureShim {
			r.header = []packet.Header{{Shim: r.shims[i]}}
		}
	}
	return r
}

// Packet builds a row's packet, which lasts until the next call. If no packet
// for the model has the row's values (no UDP packet has a SYN flag), the input
// has Sources, which only the simulator can take.
func (r *RowPackets) Packet(row []uint32) simulator.Input {
	r.values = r.valuesOf(row)
	if r.header != nil {
		r.header[0].Values = compiler.FeatureHeader(r.model, r.layout, row)
	}
	r.buffer = packet.Append(r.buffer[:0], &r.values, r.header...)
	in := simulator.Input{Frame: r.buffer, Port: r.values[packet.IngressPort], Time: r.values[packet.Time], QueueDepth: r.values[packet.QueueDepth]}
	if !r.holds(in, row) {
		in.Sources = &r.values
	}
	return in
}

func (r *RowPackets) holds(in simulator.Input, row []uint32) bool {
	var parsed packet.Packet
	parsed.Parse(in.Frame, r.shims...)
	parsed.Values[packet.IngressPort], parsed.Values[packet.Time], parsed.Values[packet.QueueDepth] = in.Port, in.Time, in.QueueDepth
	for feature, source := range r.sources {
		if source >= 0 && parsed.Values[source] != row[feature] {
			return false
		}
	}
	return parsed.SelectedBy(r.model.Packets)
}

// valuesOf lets the row's values choose the IP version and the transport, where those are not features.
func (r *RowPackets) valuesOf(row []uint32) packet.Values {
	values := r.plain
	for feature, source := range r.sources {
		switch {
		case row[feature] == 0:
		case source == packet.UDPLength:
			values[packet.Protocol] = packet.ProtocolUDP
		case source >= packet.SrcAddr0 && source != packet.SrcAddr3 && source != packet.DstAddr3:
			values[packet.IsIPv6] = 1
		}
	}
	for feature, source := range r.sources {
		if source >= 0 {
			values[source] = row[feature]
		}
	}
	return values
}

// Settings forwards a port's packets and believes their feature headers. If the
// ingress port is a feature, rows choose it, and every port is served.
func Settings(m *model.Model, in, out uint32) compiler.Settings {
	first, last := in, in
	if slices.ContainsFunc(m.Features, func(f model.Feature) bool { return f.Header == model.IngressPort }) {
		first, last = 0, model.MaxOf(model.IngressPort.Bits())
	}
	settings := compiler.Settings{PortMap: map[uint32]uint32{}}
	for port := first; port <= last; port++ {
		settings.PortMap[port], settings.FeaturePorts = out, append(settings.FeaturePorts, port)
	}
	return settings
}
