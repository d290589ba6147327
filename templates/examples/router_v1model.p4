// An IPv4 router for BMv2 with a Coppice classifier as its guest. See docs/guest.md.

#include <core.p4>
#include <v1model.p4>

#define COPPICE_HOOK_RESUBMIT
#define COPPICE_HOOK_DIGEST
#include <coppice.p4>

#include "ipv4.p4"

struct metadata_t {
    coppice_t coppice;
}

parser RouterParser(packet_in pkt, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    state start {
        IPv4Parser.apply(pkt, hdr, meta.coppice);
        transition accept;
    }
}

control RouterVerifyChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

control RouterIngress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    action drop() {
        mark_to_drop(standard);
    }

    action route(bit<9> port, bit<48> next_hop) {
        standard.egress_spec = port;
        hdr.ethernet.src = hdr.ethernet.dst;
        hdr.ethernet.dst = next_hop;
        hdr.ipv4.ttl = hdr.ipv4.ttl - 1;
    }

    table routes {
        key = {
            hdr.ipv4.dst : lpm;
        }
        actions = {
            route;
            drop;
        }
        const default_action = drop();
        size = 1024;
    }

    apply {
        if (meta.coppice.round == 0) {
            meta.coppice.packet.ingress_port = standard.ingress_port;
        }
        meta.coppice.packet.time = (bit<32>)(standard.ingress_global_timestamp * 1000 >> 10);
        Coppice.apply(meta.coppice);
#if COPPICE_RESUBMITS
        if (COPPICE_AGAIN(meta.coppice)) {
            meta.coppice.round = 1;
            resubmit_preserving_field_list(COPPICE_FIELD_LIST);
            return;
        }
#endif
#if COPPICE_DIGESTS
        if (meta.coppice.send_digest == 1) {
            digest<coppice_digest_t>(1, COPPICE_DIGEST(meta.coppice));
        }
#endif

        if (!hdr.ipv4.isValid() || hdr.ipv4.ihl != 5 || hdr.ipv4.ttl < 2) {
            drop();
            return;
        }
        routes.apply();

        if (meta.coppice.exempt == 0) {
            if (meta.coppice.policy == COPPICE_POLICY_DROP) {
                drop();
            } else if (meta.coppice.policy == COPPICE_POLICY_PORT) {
                standard.egress_spec = meta.coppice.policy_arg[8:0];
            } else if (meta.coppice.policy == COPPICE_POLICY_DSCP) {
                hdr.ipv4.dscp = meta.coppice.policy_arg[5:0];
            }
        }
    }
}

control RouterEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {}
}

control RouterComputeChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(hdr.ipv4.isValid(), IPV4_CHECKSUM_FIELDS(hdr.ipv4), hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

control RouterDeparser(packet_out pkt, in headers_t hdr) {
    apply {
        pkt.emit(hdr);
    }
}

V1Switch(RouterParser(), RouterVerifyChecksum(), RouterIngress(), RouterEgress(), RouterComputeChecksum(), RouterDeparser()) main;
