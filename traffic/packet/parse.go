// Package packet reads and builds Ethernet frames. Its parser does exactly what
// the generated P4 parser does, so that training, the simulator and a switch all
// see the same values.
package packet

import (
	"encoding/binary"

	"coppice/model"
)

// EtherTypes that the parser follows.
const (
	EtherTypeIPv4 = 0x0800
	EtherTypeIPv6 = 0x86dd
	EtherTypeVLAN = 0x8100
	EtherTypeQinQ = 0x88a8
)

const (
	ethernetBytes  = 14
	etherTypeBytes = 2
	vlanBytes      = 4
	ipv4Bytes      = 20
	ipv6Bytes      = 40
	tcpBytes       = 20
	udpBytes       = 8
	minFrameBytes  = 60
	maxVLANTags    = 2
)

var be = binary.BigEndian

// Transport is what follows the IP header.
type Transport uint8

// The transports. A later fragment, or IPv6 with extension headers, is Other.
const (
	Other Transport = iota
	TCP
	UDP
)

// Packet is what the parser found in a frame. Offsets count bytes from the frame's start.
type Packet struct {
	// Values is zero at IngressPort, QueueDepth and Time, which no frame holds.
	Values Values
	// Version is 4 or 6 if the frame has a whole IP header, and else zero.
	Version   uint8
	Transport Transport
	// CutShort is set if the frame ends inside a header that the parser reads.
	CutShort bool
	// TypeAt is the offset of the EtherType after the VLAN tags, or zero if the frame ends before it.
	TypeAt int
	// ShimAt holds the offset of each shim's first field, or zero if the frame lacks it.
	ShimAt [MaxShims]int
	// NetworkAt is the offset of what follows the shims.
	NetworkAt int
}

// SelectedBy reports whether the packet is whole and of a kind that the selection takes.
func (p *Packet) SelectedBy(selection model.Packets) bool {
	network := p.Version == 4 && selection.IPv4 || p.Version == 6 && selection.IPv6
	transport := p.Transport == TCP && selection.TCP || p.Transport == UDP && selection.UDP ||
		p.Transport == Other && selection.Other
	return network && transport && !p.CutShort
}

// Parse fills p from a frame, without allocating. It follows the given shims,
// each at most once and in that order. Like a switch, it checks neither length
// fields nor checksums, so a frame may lack its payload and its TCP options.
func (p *Packet) Parse(frame []byte, shims ...Shim) {
	*p = Packet{}
	p.CutShort = !p.parseLink(frame, shims)
}

// parseLink, like the parsers below it, reports whether its headers were whole.
func (p *Packet) parseLink(frame []byte, shims []Shim) bool {
	at := ethernetBytes
	if len(frame) < at {
		return false
	}
	next := be.Uint16(frame[at-etherTypeBytes:])
	for tags := 0; tags < maxVLANTags && (next == EtherTypeVLAN || next == EtherTypeQinQ); tags++ {
		if at += vlanBytes; len(frame) < at {
			return false
		}
		next = be.Uint16(frame[at-etherTypeBytes:])
	}
	p.TypeAt, p.NetworkAt = at-etherTypeBytes, at
	for i := range shims {
		if next != shims[i].EtherType {
			continue
		}
		end := at + shims[i].Layout.Bytes() + etherTypeBytes
		if len(frame) < end {
			return false
		}
		next, p.ShimAt[i] = be.Uint16(frame[end-etherTypeBytes:]), at
		at, p.NetworkAt = end, end
	}
	switch next {
	case EtherTypeIPv4:
		return p.parseIPv4(frame[at:])
	case EtherTypeIPv6:
		return p.parseIPv6(frame[at:])
	}
	return true
}

func (p *Packet) parseIPv4(ip []byte) bool {
	if len(ip) < ipv4Bytes {
		return false
	}
	words := int(ip[0] & 0xf)
	if ip[0]>>4 != 4 || 4*words < ipv4Bytes {
		return true
	}
	if len(ip) < 4*words {
		return false
	}
	p.Version = 4
	v := &p.Values
	v[IPHeaderLength], v[DSCP], v[IPLength] = uint32(words), uint32(ip[1]>>2), uint32(be.Uint16(ip[2:]))
	v[DontFragment], v[TTL], v[Protocol] = uint32(ip[6]>>6&1), uint32(ip[8]), uint32(ip[9])
	v[SrcAddr3], v[DstAddr3] = be.Uint32(ip[12:]), be.Uint32(ip[16:])
	if fragmentOffset := be.Uint16(ip[6:]) & 0x1fff; fragmentOffset != 0 {
		return true
	}
	return p.parseTransport(ip[4*words:])
}

func (p *Packet) parseIPv6(ip []byte) bool {
	if len(ip) < ipv6Bytes {
		return false
	}
	if ip[0]>>4 != 6 {
		return true
	}
	p.Version = 6
	v := &p.Values
	v[IsIPv6], v[DSCP], v[IPLength] = 1, uint32(be.Uint16(ip)>>6&0x3f), uint32(be.Uint16(ip[4:]))
	v[Protocol], v[TTL] = uint32(ip[6]), uint32(ip[7])
	for word := range DstAddr3 - SrcAddr0 + 1 {
		v[SrcAddr0+word] = be.Uint32(ip[8+4*word:])
	}
	return p.parseTransport(ip[ipv6Bytes:])
}

func (p *Packet) parseTransport(header []byte) bool {
	v := &p.Values
	switch v[Protocol] {
	case ProtocolTCP:
		if len(header) < tcpBytes {
			return false
		}
		p.Transport = TCP
		v[TCPHeaderLength], v[TCPWindow] = uint32(header[12]>>4), uint32(be.Uint16(header[14:]))
		for flag := range TCPUrg - TCPFin + 1 {
			v[TCPFin+flag] = uint32(header[13] >> flag & 1)
		}
	case ProtocolUDP:
		if len(header) < udpBytes {
			return false
		}
		p.Transport = UDP
		v[UDPLength] = uint32(be.Uint16(header[4:]))
	default:
		return true
	}
	v[SrcPort], v[DstPort] = uint32(be.Uint16(header)), uint32(be.Uint16(header[2:]))
	return true
}
