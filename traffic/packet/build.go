package packet

// addresses holds a built frame's destination and source, both locally administered.
var addresses = [...]byte{2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1}

// Append appends a frame of at least 60 bytes that has the wanted values and headers.
// IsIPv6 and Protocol choose the headers, and values of other headers are left
// out: parse the frame to learn what it holds. Length fields are written as
// given; the frame has no payload, like one from a capture of headers alone.
func Append(dst []byte, v *Values, headers ...Header) []byte {
	start := len(dst)
	dst = appendHeaders(append(dst, addresses[:]...), headers)
	if v[IsIPv6] == 1 {
		dst = appendIPv6(be.AppendUint16(dst, EtherTypeIPv6), v)
	} else {
		dst = appendIPv4(be.AppendUint16(dst, EtherTypeIPv4), v)
	}
	dst = appendTransport(dst, v)
	return append(dst, make([]byte, max(0, start+minFrameBytes-len(dst)))...)
}

func appendIPv4(dst []byte, v *Values) []byte {
	words := max(int(v[IPHeaderLength]&0xf), ipv4Bytes/4)
	dst, ip := grow(dst, 4*words)
	ip[0], ip[1] = 4<<4|byte(words), byte(v[DSCP]<<2)
	be.PutUint16(ip[2:], uint16(v[IPLength]))
	ip[6], ip[8], ip[9] = byte(v[DontFragment]&1<<6), byte(v[TTL]), byte(v[Protocol])
	be.PutUint32(ip[12:], v[SrcAddr3])
	be.PutUint32(ip[16:], v[DstAddr3])
	be.PutUint16(ip[10:], checksum(ip))
	return dst
}

func appendIPv6(dst []byte, v *Values) []byte {
	dst, ip := grow(dst, ipv6Bytes)
	be.PutUint16(ip, 6<<12|uint16(v[DSCP]&0x3f)<<6)
	be.PutUint16(ip[4:], uint16(v[IPLength]))
	ip[6], ip[7] = byte(v[Protocol]), byte(v[TTL])
	for word, value := range v[SrcAddr0 : DstAddr3+1] {
		be.PutUint32(ip[8+4*word:], value)
	}
	return dst
}

func appendTransport(dst []byte, v *Values) []byte {
	var header []byte
	switch byte(v[Protocol]) {
	case ProtocolTCP:
		dst, header = grow(dst, tcpBytes)
		header[12] = byte(v[TCPHeaderLength] << 4)
		for flag, value := range v[TCPFin : TCPUrg+1] {
			header[13] |= byte(value&1) << flag
		}
		be.PutUint16(header[14:], uint16(v[TCPWindow]))
	case ProtocolUDP:
		dst, header = grow(dst, udpBytes)
		be.PutUint16(header[4:], uint16(v[UDPLength]))
	default:
		return dst
	}
	be.PutUint16(header, uint16(v[SrcPort]))
	be.PutUint16(header[2:], uint16(v[DstPort]))
	return dst
}

// grow appends n zeros, and returns them too.
func grow(dst []byte, n int) (all, added []byte) {
	all = append(dst, make([]byte, n)...)
	return all, all[len(dst):]
}
