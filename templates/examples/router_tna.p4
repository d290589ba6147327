// An IPv4 router for Tofino 1 and 2 with a Coppice classifier as its guest. See docs/guest.md.

#include <core.p4>
#if __TARGET_TOFINO__ == 2
#include <t2na.p4>
#else
#include <tna.p4>
#endif

#define COPPICE_HOOK_RESUBMIT
#define COPPICE_HOOK_DIGEST
#include <coppice.p4>

#include "ipv4.p4"

struct metadata_t {
    coppice_t coppice;
#if COPPICE_RESUBMITS
    coppice_kept_h kept;
#endif
}

parser RouterParser(packet_in pkt, out headers_t hdr, out metadata_t meta, out ingress_intrinsic_metadata_t ig_intr_md) {
    state start {
        pkt.extract(ig_intr_md);
        meta.coppice = COPPICE_ZERO;
        meta.coppice.packet.ingress_port = ig_intr_md.ingress_port;
#if COPPICE_RESUBMITS
        transition select(ig_intr_md.resubmit_flag) {
            1: second_round;
            0: first_round;
        }
    }

    state second_round {
        CoppiceRestore.apply(pkt, meta.coppice);
        pkt.advance(PORT_METADATA_SIZE - meta.kept.minSizeInBits());
        meta.coppice.round = 1;
        transition parse_packet;
    }

    state first_round {
#endif
        pkt.advance(PORT_METADATA_SIZE);
        transition parse_packet;
    }

    state parse_packet {
        IPv4Parser.apply(pkt, hdr, meta.coppice);
        transition accept;
    }
}

control RouterIngress(inout headers_t hdr, inout metadata_t meta,
                      in ingress_intrinsic_metadata_t ig_intr_md,
                      in ingress_intrinsic_metadata_from_parser_t ig_prsr_md,
                      inout ingress_intrinsic_metadata_for_deparser_t ig_dprsr_md,
                      inout ingress_intrinsic_metadata_for_tm_t ig_tm_md) {
    Hash<bit<32>>(HashAlgorithm_t.IDENTITY) shifter;

    action drop() {
        ig_dprsr_md.drop_ctl = 1;
    }

    action route(PortId_t port, bit<48> next_hop) {
        ig_tm_md.ucast_egress_port = port;
        ig_tm_md.bypass_egress = 1;
        hdr.ethernet.src = hdr.ethernet.dst;
        hdr.ethernet.dst = next_hop;
        hdr.ipv4.ttl = hdr.ipv4.ttl - 1;
    }

    action redirect() {
        ig_tm_md.ucast_egress_port = meta.coppice.policy_arg[8:0];
        ig_tm_md.bypass_egress = 1;
        ig_dprsr_md.drop_ctl = 0;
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
#if COPPICE_READS_TIME
        meta.coppice.packet.time = shifter.get({ ig_intr_md.ingress_mac_tstamp[41:10] });
#endif
        Coppice.apply(meta.coppice);

        if (hdr.ipv4.isValid() && hdr.ipv4.ihl == 5 && hdr.ipv4.ttl > 1) {
            routes.apply();
        } else {
            drop();
        }

#if COPPICE_RESUBMITS
        if (COPPICE_AGAIN(meta.coppice)) {
            COPPICE_SAVE(meta.coppice, meta.kept);
            ig_dprsr_md.resubmit_type = 1;
            ig_dprsr_md.drop_ctl = 0;
        } else
#endif
        {
#if COPPICE_DIGESTS
            if (meta.coppice.send_digest == 1) {
                ig_dprsr_md.digest_type = 1;
            }
#endif
            if (meta.coppice.exempt == 0) {
                if (meta.coppice.policy == COPPICE_POLICY_DROP) {
                    drop();
                } else if (meta.coppice.policy == COPPICE_POLICY_PORT) {
                    redirect();
                } else if (meta.coppice.policy == COPPICE_POLICY_DSCP) {
                    hdr.ipv4.dscp = meta.coppice.policy_arg[5:0];
                }
            }
        }
    }
}

control RouterDeparser(packet_out pkt, inout headers_t hdr, in metadata_t meta,
                       in ingress_intrinsic_metadata_for_deparser_t ig_dprsr_md) {
    Checksum() ipv4_checksum;
#if COPPICE_RESUBMITS
    Resubmit() resubmit;
#endif
#if COPPICE_DIGESTS
    Digest<coppice_digest_t>() coppice_digest;
#endif

    apply {
#if COPPICE_RESUBMITS
        if (ig_dprsr_md.resubmit_type == 1) {
            resubmit.emit(meta.kept);
        }
#endif
#if COPPICE_DIGESTS
        if (ig_dprsr_md.digest_type == 1) {
            coppice_digest.pack(COPPICE_DIGEST(meta.coppice));
        }
#endif
        hdr.ipv4.checksum = ipv4_checksum.update(IPV4_CHECKSUM_FIELDS(hdr.ipv4));
        pkt.emit(hdr);
    }
}

struct nothing_t {}

parser NoEgressParser(packet_in pkt, out nothing_t hdr, out nothing_t meta, out egress_intrinsic_metadata_t eg_intr_md) {
    state start {
        pkt.extract(eg_intr_md);
        transition accept;
    }
}

control NoEgress(inout nothing_t hdr, inout nothing_t meta,
                 in egress_intrinsic_metadata_t eg_intr_md,
                 in egress_intrinsic_metadata_from_parser_t eg_prsr_md,
                 inout egress_intrinsic_metadata_for_deparser_t eg_dprsr_md,
                 inout egress_intrinsic_metadata_for_output_port_t eg_oport_md) {
    apply {}
}

control NoEgressDeparser(packet_out pkt, inout nothing_t hdr, in nothing_t meta,
                         in egress_intrinsic_metadata_for_deparser_t eg_dprsr_md) {
    apply {}
}

Pipeline(RouterParser(), RouterIngress(), RouterDeparser(), NoEgressParser(), NoEgress(), NoEgressDeparser()) pipe;

Switch(pipe) main;
