package bfrt

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"coppice/compiler/program"
	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/device"
	"coppice/transport/device/devicetest"
)

// driver is a chip of two pipes that loads programs and, like a real one, forgets its ports
// when it does. Tables and counters are held to the real driver in transport/recordtest.
type driver struct {
	bfrtpb.UnimplementedBfRuntimeServer
	programs   []*bfrtpb.ForwardingPipelineConfig
	ports      []*bfrtpb.Entity
	subscribed chan bfrtpb.BfRuntime_StreamChannelServer
}

const fixedInfo = `{"tables": [
	{"id": 1, "name": "tf1.dev.device_configuration", "data": [{"singleton": {"id": 2, "name": "num_pipes"}}]},
	{"id": 2, "name": "$PORT", "data": [{"singleton": {"id": 1, "name": "$SPEED"}}, {"singleton": {"id": 9, "name": "$PORT_UP"}}]}]}`

func (d *driver) StreamChannel(stream bfrtpb.BfRuntime_StreamChannelServer) error {
	if _, err := stream.Recv(); err != nil {
		return err
	}
	select {
	case d.subscribed <- stream:
	default:
		return status.Error(codes.InvalidArgument, "the client id is in use")
	}
	err := stream.Send(&bfrtpb.StreamMessageResponse{Update: &bfrtpb.StreamMessageResponse_Subscribe{Subscribe: &bfrtpb.Subscribe{}}})
	<-stream.Context().Done()
	return err
}

func (d *driver) GetForwardingPipelineConfig(context.Context, *bfrtpb.GetForwardingPipelineConfigRequest) (*bfrtpb.GetForwardingPipelineConfigResponse, error) {
	return &bfrtpb.GetForwardingPipelineConfigResponse{Config: d.programs, NonP4Config: &bfrtpb.NonP4Config{BfruntimeInfo: []byte(fixedInfo)}}, nil
}

func (d *driver) SetForwardingPipelineConfig(_ context.Context, request *bfrtpb.SetForwardingPipelineConfigRequest) (*bfrtpb.SetForwardingPipelineConfigResponse, error) {
	d.programs, d.ports = request.Config, nil
	return new(bfrtpb.SetForwardingPipelineConfigResponse), nil
}

func (d *driver) Read(request *bfrtpb.ReadRequest, stream bfrtpb.BfRuntime_ReadServer) error {
	if request.Entities[0].GetTableEntry().TableId == 2 {
		return stream.Send(&bfrtpb.ReadResponse{Entities: d.ports})
	}
	pipes := &bfrtpb.TableData{Fields: []*bfrtpb.DataField{{FieldId: 2, Value: &bfrtpb.DataField_Stream{Stream: []byte{0, 0, 0, 2}}}}}
	return stream.Send(&bfrtpb.ReadResponse{Entities: []*bfrtpb.Entity{entityOf(&bfrtpb.TableEntry{Data: pipes})}})
}

func (d *driver) Write(_ context.Context, request *bfrtpb.WriteRequest) (*bfrtpb.WriteResponse, error) {
	for _, update := range request.Updates {
		d.ports = append(d.ports, update.Entity)
	}
	return new(bfrtpb.WriteResponse), nil
}

// withDriver runs a test on a fake clock, against a driver that runs a foreign program.
func withDriver(t *testing.T, test func(t *testing.T, d *driver, dial func() *Client)) {
	synctest.Test(t, func(t *testing.T) {
		d := &driver{
			programs:   []*bfrtpb.ForwardingPipelineConfig{{P4Name: "router", BfruntimeInfo: []byte("{}")}},
			subscribed: make(chan bfrtpb.BfRuntime_StreamChannelServer, 1),
		}
		listener, server := bufconn.Listen(1<<16), grpc.NewServer()
		bfrtpb.RegisterBfRuntimeServer(server, d)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		test(t, d, func() *Client {
			client, err := Dial("driver", Options{
				Dialer: func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }})
			devicetest.Must(t, err)
			t.Cleanup(func() { devicetest.Must(t, client.Close()) })
			return client
		})
	})
}

// unplaced is a context.json in which the one parameter has no place.
const unplaced = `{"tables": [{"name": "Ingress.coppice_table_hosts", "actions": [{"name": "Ingress.do_mark", "handle": 1}]}]}`

func TestTrimZeroesWhatTheDriverDrops(t *testing.T) {
	withDriver(t, func(t *testing.T, _ *driver, dial func() *Client) {
		client, entries := dial(), program.Entries{{{Match: []program.Match{{Value: 3}}, Args: []uint32{4}}}}
		devicetest.Must(t, client.Load(t.Context(), pipeline(t, 8)))
		if held, err := client.Trim(t.Context(), entries); err != nil || held[0][0].Args[0] != 0 || entries[0][0].Args[0] != 4 {
			t.Errorf("%v became %v, %v", entries, held, err)
		}
	})
}

// pipeline is a program of one table, as the compiler would describe it.
func pipeline(t *testing.T, size int) device.Pipeline {
	p := devicetest.Program(size)
	p.Tables, p.Steps, p.Counters = p.Tables[devicetest.Hosts:][:1], []program.Step{{Table: "hosts"}}, nil
	p.Actions = p.Actions[p.ActionIndex("mark"):][:1]
	annotation, err := p.Annotation()
	devicetest.Must(t, err)
	quoted, err := json.Marshal(annotation)
	devicetest.Must(t, err)
	info := `{"tables": [{"id": 7, "name": "fabric.Ingress.coppice_table_hosts", "annotations": [{"name": ` + string(quoted) + `}],
		"key": [{"id": 1, "match_type": "Exact", "type": {"width": 32}}],
		"action_specs": [{"id": 8, "name": "Ingress.do_mark", "data": [{"id": 1, "name": "value", "type": {"width": 32}}]}]}]}`
	return device.Pipeline{Program: p, Files: map[string][]byte{"tofino.bin": {1}, "context.json": []byte(unplaced), "bfrt.json": []byte(info)}}
}

func TestLoadKeepsTheNameAndThePorts(t *testing.T) {
	withDriver(t, func(t *testing.T, d *driver, dial func() *Client) {
		d.ports = []*bfrtpb.Entity{entityOf(&bfrtpb.TableEntry{
			Key: &bfrtpb.TableKey{Fields: []*bfrtpb.KeyField{exact(1, padded(132, 32))}},
			Data: &bfrtpb.TableData{Fields: []*bfrtpb.DataField{
				{FieldId: 1, Value: &bfrtpb.DataField_StrVal{StrVal: "BF_SPEED_40G_NB"}}, {FieldId: 9, Value: &bfrtpb.DataField_BoolVal{BoolVal: true}},
			}},
		})}
		client := dial()
		if _, err := client.Program(t.Context()); !errors.Is(err, device.ErrForeignProgram) {
			t.Errorf("before the load: %v", err)
		}
		devicetest.Must(t, client.Load(t.Context(), pipeline(t, 8)))
		if loaded := d.programs[0]; loaded.P4Name != "router" || loaded.Profiles[0].ProfileName != "fabric" || !slices.Equal(loaded.Profiles[0].PipeScope, []uint32{0, 1}) {
			t.Errorf("loaded as %s, with %v", loaded.P4Name, loaded.Profiles)
		}
		// The link's state is no setting, and must not be written back.
		if ports, err := client.Ports(t.Context()); err != nil || !slices.Equal(ports, []device.Port{{Number: 132, Mbps: 40_000}}) {
			t.Errorf("ports: %+v, %v", ports, err)
		}
	})
}

func TestLoadRefusesToRemoveOtherPipesPrograms(t *testing.T) {
	withDriver(t, func(t *testing.T, d *driver, dial func() *Client) {
		d.programs = append(d.programs, d.programs[0])
		if err := dial().Load(t.Context(), pipeline(t, 8)); err == nil || !strings.Contains(err.Error(), "2 programs") || len(d.programs) != 2 {
			t.Errorf("got %v", err)
		}
	})
}

func TestNoticesAnotherClientsLoad(t *testing.T) {
	withDriver(t, func(t *testing.T, d *driver, dial func() *Client) {
		client := dial()
		devicetest.Must(t, client.Load(t.Context(), pipeline(t, 8)))
		d.programs[0].BfruntimeInfo = pipeline(t, 9).Files["bfrt.json"]
		notice := &bfrtpb.StreamMessageResponse_SetForwardingPipelineConfigResponse{}
		devicetest.Must(t, (<-d.subscribed).Send(&bfrtpb.StreamMessageResponse{Update: notice}))
		<-client.Changes()
		if _, err := client.Read(t.Context()); !errors.Is(err, device.ErrProgramChanged) {
			t.Errorf("got %v", err)
		}
	})
}

func TestSecondAgentStaysOut(t *testing.T) {
	withDriver(t, func(t *testing.T, _ *driver, dial func() *Client) {
		devicetest.Must(t, dial().Primary(t.Context()))
		if err := dial().Load(t.Context(), pipeline(t, 8)); !errors.Is(err, device.ErrNotPrimary) {
			t.Errorf("got %v", err)
		}
	})
}
