package packet

// AppendWithHeaders appends the parsed frame, with the given headers in place of
// the shims that it came with. A frame that ends before its EtherType takes none.
func (p *Packet) AppendWithHeaders(dst, frame []byte, headers []Header) []byte {
	if p.TypeAt == 0 {
		return append(dst, frame...)
	}
	dst = appendHeaders(append(dst, frame[:p.TypeAt]...), headers)
	return append(dst, frame[p.NetworkAt-etherTypeBytes:]...)
}

// SetDSCP marks the IP header that ip starts with. It computes an IPv4 checksum afresh, as a switch does.
func SetDSCP(ip []byte, dscp uint8) {
	before := be.Uint16(ip)
	if ip[0]>>4 == 6 {
		be.PutUint16(ip, before&^(0x3f<<6)|uint16(dscp&0x3f)<<6)
		return
	}
	be.PutUint16(ip, before&^(0x3f<<2)|uint16(dscp&0x3f)<<2)
	be.PutUint16(ip[10:], 0)
	be.PutUint16(ip[10:], checksum(ip[:4*(ip[0]&0xf)]))
}

// checksum is the Internet checksum of a whole number of 16-bit words.
func checksum(header []byte) uint16 {
	var sum uint32
	for ; len(header) > 0; header = header[2:] {
		sum += uint32(be.Uint16(header))
	}
	sum = sum&0xffff + sum>>16
	return ^uint16(sum + sum>>16)
}
