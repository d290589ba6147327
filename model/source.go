package model

// Source names a value that a switch knows for each packet without keeping
// state. It is zero in a packet that lacks it.
type Source string

// The sources. An IPv4 address is in the last of the four address words.
const (
	IPLength        Source = "ip_length"
	Protocol        Source = "protocol"
	DontFragment    Source = "dont_fragment"
	TTL             Source = "ttl"
	DSCP            Source = "dscp"
	IsIPv6          Source = "ipv6"
	IPHeaderLength  Source = "ip_header_length"
	SrcPort         Source = "src_port"
	DstPort         Source = "dst_port"
	TCPFin          Source = "tcp_fin"
	TCPSyn          Source = "tcp_syn"
	TCPRst          Source = "tcp_rst"
	TCPPsh          Source = "tcp_psh"
	TCPAck          Source = "tcp_ack"
	TCPUrg          Source = "tcp_urg"
	TCPWindow       Source = "tcp_window"
	TCPHeaderLength Source = "tcp_header_length"
	UDPLength       Source = "udp_length"
	IngressPort     Source = "ingress_port"
	QueueDepth      Source = "queue_depth"
	Time            Source = "time"
	SrcAddr0        Source = "src_addr0"
	SrcAddr1        Source = "src_addr1"
	SrcAddr2        Source = "src_addr2"
	SrcAddr3        Source = "src_addr3"
	DstAddr0        Source = "dst_addr0"
	DstAddr1        Source = "dst_addr1"
	DstAddr2        Source = "dst_addr2"
	DstAddr3        Source = "dst_addr3"
)

// SourceInfo describes a Source.
type SourceInfo struct {
	Source  Source
	Bits    int
	Meaning string
}

// Sources lists every Source.
var Sources = [...]SourceInfo{
	{IPLength, 16, "IPv4 total length, or IPv6 payload length"},
	{Protocol, 8, "IPv4 protocol, or IPv6 next header"},
	{DontFragment, 1, "IPv4 don't-fragment flag"},
	{TTL, 8, "IPv4 time to live, or IPv6 hop limit"},
	{DSCP, 6, "differentiated services code point"},
	{IsIPv6, 1, "1 for IPv6"},
	{IPHeaderLength, 4, "IPv4 header length in 32-bit words"},
	{SrcPort, 16, "TCP or UDP source port"},
	{DstPort, 16, "TCP or UDP destination port"},
	{TCPFin, 1, "TCP FIN flag"},
	{TCPSyn, 1, "TCP SYN flag"},
	{TCPRst, 1, "TCP RST flag"},
	{TCPPsh, 1, "TCP PSH flag"},
	{TCPAck, 1, "TCP ACK flag"},
	{TCPUrg, 1, "TCP URG flag"},
	{TCPWindow, 16, "TCP window"},
	{TCPHeaderLength, 4, "TCP header length in 32-bit words"},
	{UDPLength, 16, "UDP length"},
	{IngressPort, 9, "port on which the packet arrived"},
	{QueueDepth, 16, "queue depth last seen by the host program"},
	{Time, 32, "arrival time in ticks of 1,024 ns; wraps after 73 minutes"},
	{SrcAddr0, 32, "IPv6 source address, first word"},
	{SrcAddr1, 32, "IPv6 source address, second word"},
	{SrcAddr2, 32, "IPv6 source address, third word"},
	{SrcAddr3, 32, "IPv4 source address, or last word of IPv6's"},
	{DstAddr0, 32, "IPv6 destination address, first word"},
	{DstAddr1, 32, "IPv6 destination address, second word"},
	{DstAddr2, 32, "IPv6 destination address, third word"},
	{DstAddr3, 32, "IPv4 destination address, or last word of IPv6's"},
}

// Index is the source's place in Sources, or -1 if it is unknown.
func (s Source) Index() int {
	for i := range Sources {
		if Sources[i].Source == s {
			return i
		}
	}
	return -1
}

// Bits is the width of a known source.
func (s Source) Bits() int { return Sources[s.Index()].Bits }
