package server

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
)

// maxUnacknowledged is how many digests may await an answer before more are dropped.
const maxUnacknowledged = 1024

// digests sends each digest in a list of its own, and suppresses its repeats until that list is acknowledged.
type digests struct {
	mu sync.Mutex
	// entry is nil until a controller enables the digest.
	entry    *p4v1.DigestEntry
	lastList uint64
	// expiry holds when each unacknowledged digest may be sent again, and lists its values by list id.
	expiry map[string]time.Time
	lists  map[uint64]string
}

func (d *digests) configure(entry *p4v1.DigestEntry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entry, d.expiry, d.lists = entry, map[string]time.Time{}, map[uint64]string{}
}

func (d *digests) configured() *p4v1.DigestEntry {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.entry
}

func (d *digests) write(kind p4v1.Update_Type, entry *p4v1.DigestEntry, id uint32) error {
	switch enabled := d.configured() != nil; {
	case id == 0 || entry.DigestId != id:
		return status.Errorf(codes.NotFound, "there is no digest with id %d", entry.DigestId)
	case kind == p4v1.Update_INSERT && enabled:
		return status.Error(codes.AlreadyExists, "the digest is enabled already")
	case kind != p4v1.Update_INSERT && !enabled:
		return status.Error(codes.NotFound, "the digest is not enabled")
	case kind == p4v1.Update_DELETE:
		entry = nil
	case entry.Config == nil:
		return status.Error(codes.InvalidArgument, "the digest has no config")
	}
	d.configure(entry)
	return nil
}

func (d *digests) acknowledge(ack *p4v1.DigestListAck) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if ack.DigestId == d.entry.GetDigestId() {
		delete(d.expiry, d.lists[ack.ListId])
		delete(d.lists, ack.ListId)
	}
}

func (s *Server) sendDigest(values []uint32) {
	d := &s.digests
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entry == nil {
		return
	}
	key, now := fmt.Sprint(values), time.Now()
	if d.expiry[key].After(now) || !d.makeRoom(now) {
		return
	}
	d.lastList++
	list := &p4v1.DigestList{DigestId: d.entry.DigestId, ListId: d.lastList, Data: []*p4v1.P4Data{structOf(values)}, Timestamp: now.UnixNano()}
	if s.arbiter.Load().toPrimaries(&p4v1.StreamMessageResponse{Update: &p4v1.StreamMessageResponse_Digest{Digest: list}}) {
		d.expiry[key], d.lists[d.lastList] = now.Add(time.Duration(d.entry.Config.AckTimeoutNs)), key
	}
}

func (d *digests) makeRoom(now time.Time) bool {
	if len(d.lists) >= maxUnacknowledged {
		maps.DeleteFunc(d.expiry, func(_ string, expiry time.Time) bool { return !expiry.After(now) })
		maps.DeleteFunc(d.lists, func(_ uint64, key string) bool { return d.expiry[key].IsZero() })
	}
	return len(d.lists) < maxUnacknowledged
}

func structOf(values []uint32) *p4v1.P4Data {
	members := make([]*p4v1.P4Data, len(values))
	for i, value := range values {
		members[i] = &p4v1.P4Data{Data: &p4v1.P4Data_Bitstring{Bitstring: wire.Shortest(value)}}
	}
	return &p4v1.P4Data{Data: &p4v1.P4Data_Struct{Struct: &p4v1.P4StructLike{Members: members}}}
}
