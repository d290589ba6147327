// The headers and the parser that both example routers share.

header ethernet_h {
    bit<48> dst;
    bit<48> src;
    bit<16> ether_type;
}

header ipv4_h {
    bit<4> version;
    bit<4> ihl;
    bit<6> dscp;
    bit<2> ecn;
    bit<16> total_length;
    bit<16> identification;
    bit<3> flags;
    bit<13> fragment_offset;
    bit<8> ttl;
    bit<8> protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

#define IPV4_CHECKSUM_FIELDS(ip) \
    { ip.version, ip.ihl, ip.dscp, ip.ecn, ip.total_length, ip.identification, \
      ip.flags, ip.fragment_offset, ip.ttl, ip.protocol, ip.src, ip.dst }

header tcp_h {
    bit<16> src_port;
    bit<16> dst_port;
    bit<64> numbers;
    bit<4> data_offset;
    bit<4> reserved;
    bit<8> flags;
    bit<16> window;
    bit<32> rest;
}

header udp_h {
    bit<16> src_port;
    bit<16> dst_port;
    bit<16> length;
    bit<16> checksum;
}

struct headers_t {
    ethernet_h ethernet;
    ipv4_h ipv4;
    tcp_h tcp;
    udp_h udp;
}

// These routers take IPv4 without options. The P4 compiler removes each copy that the model does not read.
parser IPv4Parser(packet_in pkt, inout headers_t hdr, inout coppice_t coppice) {
    state start {
        pkt.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            0x0800: parse_ipv4;
            default: accept;
        }
    }

    state parse_ipv4 {
        pkt.extract(hdr.ipv4);
        coppice.packet.ip_header_length = hdr.ipv4.ihl;
        coppice.packet.dscp = hdr.ipv4.dscp;
        coppice.packet.ip_length = hdr.ipv4.total_length;
        coppice.packet.ip_flags = hdr.ipv4.flags;
        coppice.packet.ttl = hdr.ipv4.ttl;
        coppice.packet.protocol = hdr.ipv4.protocol;
        coppice.packet.src_addr3 = hdr.ipv4.src;
        coppice.packet.dst_addr3 = hdr.ipv4.dst;
        transition select(hdr.ipv4.version, hdr.ipv4.ihl, hdr.ipv4.fragment_offset, hdr.ipv4.protocol) {
            (4, 5, 0, 6): parse_tcp;
            (4, 5, 0, 17): parse_udp;
            (4, 5, _, _): other_transport;
            default: accept;
        }
    }

    state parse_tcp {
        pkt.extract(hdr.tcp);
        coppice.packet.src_port = hdr.tcp.src_port;
        coppice.packet.dst_port = hdr.tcp.dst_port;
        coppice.packet.tcp_header_length = hdr.tcp.data_offset;
        coppice.packet.tcp_flags = hdr.tcp.flags;
        coppice.packet.tcp_window = hdr.tcp.window;
        coppice.valid = (bit<1>)COPPICE_IPV4 & COPPICE_TCP;
        transition accept;
    }

    state parse_udp {
        pkt.extract(hdr.udp);
        coppice.packet.src_port = hdr.udp.src_port;
        coppice.packet.dst_port = hdr.udp.dst_port;
        coppice.packet.udp_length = hdr.udp.length;
        coppice.valid = (bit<1>)COPPICE_IPV4 & COPPICE_UDP;
        transition accept;
    }

    state other_transport {
        coppice.valid = (bit<1>)COPPICE_IPV4 & COPPICE_OTHER;
        transition accept;
    }
}
