package server

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"coppice/compiler/program"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
	"coppice/transport/rawproto"
)

// responseBytes is about the size of each message of an answer. Above 32 KiB, gRPC clears a megabyte for each.
const responseBytes = 30 << 10

// answer streams the entities of one Read.
type answer struct {
	*pipeline
	stream  p4v1.P4Runtime_ReadServer
	pending []byte
	// counts is one snapshot for the whole request.
	counts [][]uint64
}

func (s service) Read(request *p4v1.ReadRequest, stream p4v1.P4Runtime_ReadServer) error {
	if err := s.checkDevice(request.DeviceId); err != nil {
		return err
	}
	s.mu.Lock()
	target, err := s.addressed()
	s.mu.Unlock()
	if err != nil {
		return err
	}
	a := &answer{pipeline: target, stream: stream}
	for _, entity := range request.Entities {
		switch wanted := entity.GetEntity().(type) {
		case *p4v1.Entity_TableEntry:
			err = a.tables(wanted.TableEntry)
		case *p4v1.Entity_CounterEntry:
			err = a.counters(wanted.CounterEntry)
		case *p4v1.Entity_DigestEntry:
			err = a.digest(wanted.DigestEntry.DigestId, s.digests.configured())
		default:
			err = errEntityKind
		}
		if err != nil {
			return err
		}
	}
	return a.flush()
}

// add appends one entity, which fill encodes.
func (a *answer) add(fill func([]byte) []byte) error {
	pending, start := rawproto.Open(a.pending, wire.ReadResponseEntities)
	if a.pending = rawproto.Close(fill(pending), start); len(a.pending) < responseBytes {
		return nil
	}
	return a.flush()
}

func (a *answer) addMessage(entity *p4v1.Entity) error {
	encoded, err := proto.Marshal(entity)
	a.pending = protowire.AppendBytes(protowire.AppendTag(a.pending, wire.ReadResponseEntities, protowire.BytesType), encoded)
	return err
}

func (a *answer) flush() error {
	err := a.stream.SendMsg(rawproto.New(a.pending))
	a.pending = a.pending[:0]
	return err
}

func (a *answer) tables(filter *p4v1.TableEntry) error {
	if filter.TableId != 0 {
		index, err := a.schema.TableIndex(filter.TableId)
		if err != nil {
			return err
		}
		return a.table(index, filter)
	}
	if len(filter.Match) > 0 {
		return status.Error(codes.InvalidArgument, "a match needs a table")
	}
	for index := range a.schema.Tables {
		if err := a.table(index, filter); err != nil {
			return err
		}
	}
	return nil
}

func (a *answer) table(index int, filter *p4v1.TableEntry) error {
	table := &a.schema.Tables[index]
	var entries []program.Entry
	if table.Keyless() == filter.IsDefaultAction {
		entries = a.engine.Read(index)
	}
	if filter.IsDefaultAction && len(entries) == 0 { // as the program declared it
		return a.addMessage(&p4v1.Entity{Entity: &p4v1.Entity_TableEntry{TableEntry: &p4v1.TableEntry{TableId: table.ID, IsDefaultAction: true}}})
	}
	match, err := a.matchOf(filter)
	if err != nil {
		return err
	}
	for i := range entries {
		entry := &entries[i]
		if match != nil && !slices.Equal(match, entry.Match) || filter.Priority != 0 && filter.Priority != entry.Priority {
			continue
		}
		if err := a.add(func(b []byte) []byte { return table.AppendEntry(b, entry, wire.Canonical) }); err != nil {
			return err
		}
	}
	return nil
}

// matchOf returns the one key that a filter asks for, or nil for all.
func (a *answer) matchOf(filter *p4v1.TableEntry) ([]program.Match, error) {
	if len(filter.Match) == 0 {
		return nil, nil
	}
	encoded, err := proto.Marshal(filter)
	if err != nil {
		return nil, err
	}
	row, err := (&wire.Decoder{Schema: a.schema}).Entry(encoded)
	return row.Entry.Match, err
}

func (a *answer) counters(filter *p4v1.CounterEntry) error {
	if a.counts == nil {
		a.counts = a.engine.Counters()
	}
	ids := a.schema.CounterIDs
	if filter.CounterId != 0 {
		ids = []uint32{filter.CounterId}
	}
	for _, id := range ids {
		counter, first, end, err := a.cells(id, filter.Index)
		for cell := first; cell < end && err == nil; cell++ {
			err = a.add(wire.Cell{CounterID: id, Index: uint64(cell), Packets: a.counts[counter][cell]}.Append)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *answer) digest(id uint32, enabled *p4v1.DigestEntry) error {
	if id != 0 && id != a.schema.DigestID {
		return status.Errorf(codes.NotFound, "there is no digest with id %d", id)
	}
	if enabled == nil {
		return nil
	}
	return a.addMessage(&p4v1.Entity{Entity: &p4v1.Entity_DigestEntry{DigestEntry: enabled}})
}
