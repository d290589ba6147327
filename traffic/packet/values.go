package packet

import "coppice/model"

// Values holds a value for each of model.Sources, in that order.
type Values [len(model.Sources)]uint32

// Places in Values.
const (
	IPLength = iota
	Protocol
	DontFragment
	TTL
	DSCP
	IsIPv6
	IPHeaderLength
	SrcPort
	DstPort
	TCPFin
	TCPSyn
	TCPRst
	TCPPsh
	TCPAck
	TCPUrg
	TCPWindow
	TCPHeaderLength
	UDPLength
	IngressPort
	QueueDepth
	Time
	SrcAddr0
	SrcAddr1
	SrcAddr2
	SrcAddr3
	DstAddr0
	DstAddr1
	DstAddr2
	DstAddr3
)

// Values of Protocol that have ports.
const (
	ProtocolTCP = 6
	ProtocolUDP = 17
)

// Ticks turns nanoseconds into a value of Time.
func Ticks(nanoseconds int64) uint32 { return uint32(nanoseconds >> 10) }

// Plain returns the values of an ordinary small packet that a selection takes.
func Plain(selection model.Packets) Values {
	values := Values{
		IPLength: minFrameBytes - ethernetBytes, TTL: 64, IPHeaderLength: 5,
		SrcAddr3: 0xc0000201, DstAddr3: 0xc6336401, // documentation addresses, RFC 5737
		Protocol: 253, // for experiments, RFC 3692
	}
	if !selection.IPv4 {
		values[IsIPv6], values[IPHeaderLength], values[IPLength] = 1, 0, tcpBytes
	}
	switch {
	case selection.TCP:
		values[Protocol], values[TCPHeaderLength] = ProtocolTCP, 5
	case selection.UDP:
		values[Protocol], values[UDPLength] = ProtocolUDP, udpBytes
	}
	return values
}
