package server

import (
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"coppice/simulator"
	"coppice/transport/device/devicetest"
	"coppice/transport/link"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
)

const (
	verify    = p4v1.SetForwardingPipelineConfigRequest_VERIFY
	save      = p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_SAVE
	load      = p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_COMMIT
	commit    = p4v1.SetForwardingPipelineConfigRequest_COMMIT
	reconcile = p4v1.SetForwardingPipelineConfigRequest_RECONCILE_AND_COMMIT

	selectorID, hostsID, markID, counterID, digestID = 0x02000001, 0x02000003, 0x01000004, 0x12000001, 0x17000001
)

// peer is a controller that uses only the generated types.
type peer struct {
	t      *testing.T
	server *Server
	api    p4v1.P4RuntimeClient
	stream p4v1.P4Runtime_StreamChannelClient
	id     *p4v1.Uint128
}

func newPeer(t *testing.T, s *Server) *peer {
	conn, err := link.Open("simulator", link.Options{Dialer: s.Dial}.WithDefaults())
	devicetest.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	p := &peer{t: t, server: s, api: p4v1.NewP4RuntimeClient(conn)}
	p.stream, err = p.api.StreamChannel(t.Context())
	devicetest.Must(t, err)
	return p
}

// asPrimary runs a test as the primary of a new server, on a fake clock.
func asPrimary(t *testing.T, quirks Quirks, test func(*peer)) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Options{Quirks: quirks})
		t.Cleanup(s.Close)
		p := newPeer(t, s)
		p.want(p.bid(0, 5), codes.OK)
		test(p)
	})
}

func (p *peer) want(got, want codes.Code) {
	p.t.Helper()
	if got != want {
		p.t.Fatalf("got %s, want %s", got, want)
	}
}

func (p *peer) bid(deviceID, id uint64) codes.Code {
	p.id = &p4v1.Uint128{Low: id}
	update := &p4v1.MasterArbitrationUpdate{DeviceId: deviceID, ElectionId: p.id}
	devicetest.Must(p.t, p.stream.Send(&p4v1.StreamMessageRequest{Update: &p4v1.StreamMessageRequest_Arbitration{Arbitration: update}}))
	return p.notice()
}

func (p *peer) notice() codes.Code {
	message, err := p.stream.Recv()
	if err != nil {
		return status.Code(err)
	}
	return codes.Code(message.GetArbitration().GetStatus().GetCode())
}

// config is a program whose cookie is its tables' size.
func (p *peer) config(size int) *p4v1.ForwardingPipelineConfig {
	info, err := wire.Describe(devicetest.Program(size))
	devicetest.Must(p.t, err)
	serialised, err := devicetest.Program(size).Marshal()
	devicetest.Must(p.t, err)
	return &p4v1.ForwardingPipelineConfig{P4Info: info, P4DeviceConfig: serialised, Cookie: &p4v1.ForwardingPipelineConfig_Cookie{Cookie: uint64(size)}}
}

func (p *peer) set(action p4v1.SetForwardingPipelineConfigRequest_Action, config *p4v1.ForwardingPipelineConfig) codes.Code {
	_, err := p.api.SetForwardingPipelineConfig(p.t.Context(), &p4v1.SetForwardingPipelineConfigRequest{ElectionId: p.id, Action: action, Config: config})
	return status.Code(err)
}

// wantState checks the cookie that is reported, and the size and host entries of the program that takes packets.
func (p *peer) wantState(cookie uint64, size, hosts int) {
	p.t.Helper()
	answer, err := p.api.GetForwardingPipelineConfig(p.t.Context(), &p4v1.GetForwardingPipelineConfigRequest{
		ResponseType: p4v1.GetForwardingPipelineConfigRequest_COOKIE_ONLY,
	})
	devicetest.Must(p.t, err)
	engine, err := p.server.Switch().Running()
	devicetest.Must(p.t, err)
	got := []int{int(answer.Config.Cookie.Cookie), engine.Program().Tables[devicetest.Hosts].Size, len(engine.Read(devicetest.Hosts))}
	if want := []int{int(cookie), size, hosts}; !slices.Equal(got, want) || answer.Config.P4Info != nil {
		p.t.Fatalf("cookie, size and entries are %v, want %v", got, want)
	}
}

// write returns the code of each update, or the one code of the whole call.
func (p *peer) write(kind p4v1.Update_Type, entities ...*p4v1.Entity) []codes.Code {
	request := &p4v1.WriteRequest{ElectionId: p.id}
	for _, entity := range entities {
		request.Updates = append(request.Updates, &p4v1.Update{Type: kind, Entity: entity})
	}
	_, err := p.api.Write(p.t.Context(), request)
	if status.Code(err) != codes.Unknown {
		return []codes.Code{status.Code(err)}
	}
	var results []codes.Code
	for _, detail := range status.Convert(err).Details() {
		results = append(results, codes.Code(detail.(*p4v1.Error).CanonicalCode))
	}
	return results
}

func (p *peer) read(wanted *p4v1.Entity) (entities []*p4v1.Entity) {
	stream, err := p.api.Read(p.t.Context(), &p4v1.ReadRequest{Entities: []*p4v1.Entity{wanted}})
	devicetest.Must(p.t, err)
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return entities
		}
		devicetest.Must(p.t, err)
		entities = append(entities, response.Entities...)
	}
}

func table(entry *p4v1.TableEntry) *p4v1.Entity {
	return &p4v1.Entity{Entity: &p4v1.Entity_TableEntry{TableEntry: entry}}
}

func host(address ...byte) *p4v1.Entity {
	action := &p4v1.Action{ActionId: markID, Params: []*p4v1.Action_Param{{ParamId: 1, Value: []byte{1}}}}
	return table(&p4v1.TableEntry{
		TableId: hostsID, Action: &p4v1.TableAction{Type: &p4v1.TableAction_Action{Action: action}},
		Match: []*p4v1.FieldMatch{{FieldId: 1, FieldMatchType: &p4v1.FieldMatch_Exact_{Exact: &p4v1.FieldMatch_Exact{Value: address}}}},
	})
}

func counter(index *p4v1.Index, packets int64) *p4v1.Entity {
	entry := &p4v1.CounterEntry{CounterId: counterID, Index: index, Data: &p4v1.CounterData{PacketCount: packets}}
	return &p4v1.Entity{Entity: &p4v1.Entity_CounterEntry{CounterEntry: entry}}
}

func TestArbitration(t *testing.T) {
	for _, quirks := range []Quirks{{}, PI()} {
		asPrimary(t, quirks, func(p *peer) {
			p.want(newPeer(p.t, p.server).bid(0, 5), codes.InvalidArgument)
			backup := newPeer(p.t, p.server)
			p.want(backup.bid(0, 3), codes.AlreadyExists)
			p.want(backup.set(load, p.config(8)), codes.PermissionDenied)
			p.want(backup.write(p4v1.Update_INSERT, host(1))[0], codes.PermissionDenied)

			devicetest.Must(p.t, p.stream.CloseSend())
			alone, elsewhere := codes.NotFound, codes.NotFound
			if quirks == PI() {
				alone, elsewhere = codes.OK, codes.OK
			}
			p.want(backup.notice(), alone)
			p.want(backup.bid(0, 5), codes.OK)
			p.want(newPeer(p.t, p.server).bid(77, 9), elsewhere)
		})
	}
}

func TestWritesFailOneByOne(t *testing.T) {
	for quirks, full := range map[Quirks]codes.Code{{}: codes.ResourceExhausted, PI(): codes.Unknown} {
		asPrimary(t, quirks, func(p *peer) {
			p.want(p.write(p4v1.Update_INSERT, host(1))[0], codes.FailedPrecondition)
			p.want(p.set(load, p.config(2)), codes.OK)
			selector := table(&p4v1.TableEntry{TableId: selectorID, IsDefaultAction: true})
			got := p.write(p4v1.Update_INSERT, host(1), host(0, 0, 1), host(2), host(3), selector, &p4v1.Entity{})
			if want := []codes.Code{codes.OK, codes.AlreadyExists, codes.OK, full, codes.InvalidArgument, codes.InvalidArgument}; !slices.Equal(got, want) {
				p.t.Errorf("inserts gave %v, want %v", got, want)
			}
			got = p.write(p4v1.Update_MODIFY, host(9), selector, table(&p4v1.TableEntry{TableId: hostsID, IsDefaultAction: true}))
			if want := []codes.Code{codes.NotFound, codes.OK, codes.PermissionDenied}; !slices.Equal(got, want) {
				p.t.Errorf("modifications gave %v, want %v", got, want)
			}
			_, err := p.api.Write(p.t.Context(), &p4v1.WriteRequest{ElectionId: p.id, Atomicity: p4v1.WriteRequest_DATAPLANE_ATOMIC})
			p.want(status.Code(err), codes.Unimplemented)
		})
	}
}

func TestReads(t *testing.T) {
	asPrimary(t, Quirks{}, func(p *peer) {
		p.want(p.set(load, p.config(8)), codes.OK)
		p.want(p.write(p4v1.Update_INSERT, host(0, 0, 0, 1), host(2))[0], codes.OK)
		one := p.read(host(1))
		if len(one) != 1 || !slices.Equal(one[0].GetTableEntry().Match[0].GetExact().Value, []byte{1}) {
			p.t.Errorf("a padded entry read back as %v", one)
		}
		if all, defaults := p.read(table(&p4v1.TableEntry{})), p.read(table(&p4v1.TableEntry{IsDefaultAction: true})); len(all) != 2 || len(defaults) != 4 {
			p.t.Errorf("%d entries and %d defaults, want 2 and 4", len(all), len(defaults))
		}
		p.want(p.write(p4v1.Update_MODIFY, counter(nil, 3), counter(&p4v1.Index{}, 4))[0], codes.OK)
		p.want(p.write(p4v1.Update_MODIFY, counter(&p4v1.Index{Index: 8}, 0))[0], codes.OutOfRange)
		all, first := p.read(counter(nil, 0)), p.read(counter(&p4v1.Index{}, 0))
		if len(all) != 8 || all[7].GetCounterEntry().Data.PacketCount != 3 || len(first) != 1 || first[0].GetCounterEntry().Data.PacketCount != 4 {
			p.t.Errorf("all cells: %v; cell 0: %v", all, first)
		}
	})
}

func TestPipelineActions(t *testing.T) {
	garbage := &p4v1.ForwardingPipelineConfig{P4DeviceConfig: []byte("garbage")}
	begin := func(p *peer) {
		p.want(p.set(load, p.config(8)), codes.OK)
		p.want(p.set(load, garbage), codes.InvalidArgument)
		p.want(p.set(commit, nil), codes.NotFound)
		p.want(p.set(save, p.config(9)), codes.OK)
		p.want(p.write(p4v1.Update_INSERT, host(1))[0], codes.OK)
	}
	asPrimary(t, Quirks{}, func(p *peer) {
		begin(p)
		p.want(p.set(verify, garbage), codes.InvalidArgument)
		p.want(p.set(commit, nil), codes.OK)
		p.want(p.set(reconcile, p.config(9)), codes.OK)
		p.wantState(9, 9, 1)
		p.want(p.set(load, p.config(9)), codes.OK)
		p.wantState(9, 9, 0)
	})
	asPrimary(t, PI(), func(p *peer) {
		begin(p)
		p.want(p.set(verify, garbage), codes.OK)
		p.wantState(9, 8, 0)
		p.want(p.set(commit, nil), codes.OK)
		p.want(p.set(reconcile, p.config(10)), codes.Unknown)
		p.wantState(10, 9, 1)
		p.want(p.set(load, p.config(8)), codes.Unknown)
		p.want(p.set(commit, nil), codes.OK)
		p.want(p.set(load, p.config(8)), codes.OK)
		p.want(p.write(p4v1.Update_MODIFY, counter(nil, 0))[0], codes.Unimplemented)
	})
	asPrimary(t, Stratum(), func(p *peer) {
		begin(p)
		p.wantState(9, 8, 1)
		p.want(p.set(commit, nil), codes.OK)
		p.wantState(9, 9, 0)
		p.want(p.set(reconcile, p.config(9)), codes.Unimplemented)
		p.want(p.write(p4v1.Update_INSERT, host(1))[0], codes.OK)
		p.server.Reboot()
		newPeer(p.t, p.server).wantState(9, 9, 0)
	})
}

func TestDigestIsSuppressedUntilItsTimeout(t *testing.T) {
	asPrimary(t, Quirks{}, func(p *peer) {
		p.want(p.set(load, p.config(8)), codes.OK)
		engine, err := p.server.Switch().Running()
		devicetest.Must(p.t, errors.Join(err, engine.Write(devicetest.Rule(1, 0)), engine.Write(devicetest.Rule(2, 0))))
		send := func(ttls ...uint32) {
			for _, ttl := range ttls {
				devicetest.Must(p.t, p.server.Process(simulator.Input{Frame: devicetest.Frame(ttl)}, new(simulator.Output)))
			}
		}
		send(2) // not enabled yet
		entry := &p4v1.DigestEntry{DigestId: digestID, Config: &p4v1.DigestEntry_Config{AckTimeoutNs: int64(time.Second)}}
		p.want(p.write(p4v1.Update_INSERT, &p4v1.Entity{Entity: &p4v1.Entity_DigestEntry{DigestEntry: entry}})[0], codes.OK)
		send(1, 1, 2)
		time.Sleep(time.Second)
		send(1)
		for _, want := range []byte{1, 2, 1} {
			message, err := p.stream.Recv()
			if devicetest.Must(p.t, err); message.GetDigest().Data[0].GetStruct().Members[0].GetBitstring()[0] != want {
				p.t.Fatalf("got %v, want the digest of TTL %d", message, want)
			}
		}
	})
}
