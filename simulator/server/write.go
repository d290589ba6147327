package server

import (
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"coppice/simulator"
	"coppice/transport/device"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
	"coppice/transport/rawproto"
)

var changes = map[p4v1.Update_Type]device.Change{
	p4v1.Update_INSERT: device.Insert, p4v1.Update_MODIFY: device.Modify, p4v1.Update_DELETE: device.Delete,
}

// splitRequest decodes a WriteRequest, but for its updates.
func splitRequest(encoded []byte) (request *p4v1.WriteRequest, updates [][]byte, _ error) {
	var header []byte
	fields := rawproto.Fields{Rest: encoded}
	for before := encoded; fields.Next(); before = fields.Rest {
		if fields.Number == wire.WriteRequestUpdates {
			updates = append(updates, fields.Bytes)
		} else {
			header = append(header, before[:len(before)-len(fields.Rest)]...)
		}
	}
	request = new(p4v1.WriteRequest)
	if err := proto.Unmarshal(append(header, fields.Rest...), request); err != nil {
		return nil, nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return request, updates, nil
}

func (s *Server) write(encoded []byte) error {
	request, updates, err := splitRequest(encoded)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkPrimary(request.DeviceId, request.Role, request.ElectionId); err != nil {
		return err
	}
	target, err := s.addressed()
	if err != nil {
		return err
	}
	if request.Atomicity != p4v1.WriteRequest_CONTINUE_ON_ERROR {
		return status.Error(codes.Unimplemented, "only CONTINUE_ON_ERROR is supported")
	}
	inOrder := slices.All[[][]byte]
	if s.options.Quirks.Reorders {
		inOrder = slices.Backward[[][]byte]
	}
	decoder := &wire.Decoder{Schema: target.schema, RefusesByteRange: s.options.Quirks.RefusesByteRange}
	results := make([]error, len(updates))
	for i, update := range inOrder(updates) {
		results[i] = s.update(target, decoder, update)
	}
	return batchStatus(results)
}

// batchStatus is nil if all went well, and otherwise holds a result for every item.
func batchStatus(results []error) error {
	if !slices.ContainsFunc(results, func(err error) bool { return err != nil }) {
		return nil
	}
	details := make([]protoadapt.MessageV1, len(results))
	for i, err := range results {
		result := status.Convert(err)
		details[i] = &p4v1.Error{CanonicalCode: int32(result.Code()), Message: result.Message()}
	}
	failed, err := status.New(codes.Unknown, "some updates failed").WithDetails(details...)
	if err != nil {
		return err
	}
	return failed.Err()
}

func (s *Server) update(target *pipeline, decoder *wire.Decoder, encoded []byte) error {
	var kind p4v1.Update_Type
	var encodedEntity []byte
	for fields := (rawproto.Fields{Rest: encoded}); fields.Next(); {
		switch fields.Number {
		case wire.UpdateType:
			kind = p4v1.Update_Type(fields.Uint)
		case wire.UpdateEntity:
			encodedEntity = fields.Bytes
		}
	}
	change, known := changes[kind]
	body := rawproto.Fields{Rest: encodedEntity}
	if !known || !body.Next() {
		return status.Error(codes.InvalidArgument, "the update has no type or no entity")
	}
	if body.Number == wire.EntityTableEntry {
		row, err := decoder.Entry(body.Bytes)
		if err != nil {
			return err
		}
		return s.writeEntry(target, change, row)
	}
	entity := new(p4v1.Entity)
	switch err := proto.Unmarshal(encodedEntity, entity); {
	case err != nil:
		return status.Error(codes.InvalidArgument, err.Error())
	case entity.GetCounterEntry() != nil:
		return s.writeCounter(target, change, entity.GetCounterEntry())
	case entity.GetDigestEntry() != nil:
		return s.digests.write(kind, entity.GetDigestEntry(), target.schema.DigestID)
	}
	return errEntityKind
}

var errEntityKind = status.Error(codes.Unimplemented, "only tables, counters and digests are supported")

func (s *Server) writeEntry(target *pipeline, change device.Change, row wire.Row) error {
	switch {
	case row.IsDefault && change != device.Modify:
		return status.Error(codes.InvalidArgument, "a default entry can only be modified")
	case row.IsDefault && !target.schema.Tables[row.Table].Keyless():
		return status.Error(codes.PermissionDenied, "the table's default action is constant")
	case !row.IsDefault && change != device.Delete && row.Entry.Action == wire.NoAction:
		return status.Error(codes.InvalidArgument, "the entry has no action")
	}
	write := device.Write{Change: change, Table: row.Table, Entry: row.Entry}
	if s.options.BeforeWrite != nil {
		if err := s.options.BeforeWrite(write); err != nil {
			return s.statusOf(err)
		}
	}
	if row.IsDefault && row.Entry.Action == wire.NoAction {
		target.engine.Clear(row.Table)
	} else if err := target.engine.Write(write); err != nil {
		return s.statusOf(err)
	}
	s.writes.Add(1)
	return nil
}

func (s *Server) statusOf(err error) error {
	code := codes.Internal
	switch {
	case errors.Is(err, device.ErrTableFull) && s.options.Quirks.FullIsUnknown:
		return status.Error(codes.Unknown, "the target did not add the entry")
	case errors.Is(err, device.ErrTableFull):
		code = codes.ResourceExhausted
	case errors.Is(err, simulator.ErrExists):
		code = codes.AlreadyExists
	case errors.Is(err, simulator.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, simulator.ErrInvalid):
		code = codes.InvalidArgument
	}
	return status.Error(code, err.Error())
}

func (s *Server) writeCounter(target *pipeline, change device.Change, entry *p4v1.CounterEntry) error {
	if change != device.Modify {
		return status.Error(codes.InvalidArgument, "a counter can only be modified")
	}
	if entry.Index == nil && s.options.Quirks.NoWildcardReset {
		return status.Error(codes.Unimplemented, "writing all cells at once is not supported")
	}
	counter, first, end, err := target.cells(entry.CounterId, entry.Index)
	for cell := first; cell < end; cell++ {
		target.engine.SetCounter(counter, cell, uint64(entry.GetData().GetPacketCount()))
	}
	return err
}

// cells finds a counter and the cells that an index names: all, if there is none.
func (p *pipeline) cells(id uint32, index *p4v1.Index) (counter, first, end int, _ error) {
	if counter = slices.Index(p.schema.CounterIDs, id); counter < 0 {
		return 0, 0, 0, status.Errorf(codes.NotFound, "there is no counter with id %d", id)
	}
	switch size := p.schema.Program.Counters[counter].Size; {
	case index == nil:
		return counter, 0, size, nil
	case index.Index < 0:
		return 0, 0, 0, status.Error(codes.InvalidArgument, "the index is negative")
	case index.Index >= int64(size):
		return 0, 0, 0, status.Errorf(codes.OutOfRange, "the counter has %d cells", size)
	}
	return counter, int(index.Index), int(index.Index) + 1, nil
}
