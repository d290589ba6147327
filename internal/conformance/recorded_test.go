//go:build conformance

package conformance

import (
	"encoding/json"
	"flag"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"coppice/model/treetest"
	"coppice/resources"
	"coppice/transport/bfrt"
	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/device"
	"coppice/transport/p4rt"
	"coppice/transport/recordtest"
)

var record = flag.Bool("record", false, "rewrite the recordings in transport/recordtest/testdata")

func TestConformanceRecordedSession(t *testing.T) {
	t.Run("bmv2", func(t *testing.T) { recordSession(t, BMv2(t), "simple_switch_grpc") })
	t.Run("tofino-p4rt", func(t *testing.T) { recordSession(t, Tofino(t, P4Runtime), "bf_switchd on the Tofino 1 model") })
	t.Run("tofino-bfrt", func(t *testing.T) { recordSession(t, Tofino(t, BFRuntime), "bf_switchd on the Tofino 1 model") })
}

func recordSession(t *testing.T, sw *Switch, name string) {
	plan := rivals(t, 60, resources.Budget{})[0]
	twins, recording := sw.TwinsOf(t, plan.Program), &recordtest.Recording{Device: name}
	entries, err := plan.Entries(1, Echoing())
	Must(t, err)
	recording.Writes = writesOf(entries)
	Must(t, twins.Sim.Write(t.Context(), recording.Writes))
	t.Cleanup(func() {
		if *record && !t.Failed() {
			Must(t, recording.Save("../../transport/recordtest/testdata/"+t.Name()[strings.LastIndex(t.Name(), "/")+1:]+".json.gz"))
		}
	})

	// The recorded client takes the device, and another beside it reads the counters until they settle.
	var recorded device.Device
	options := recording.Record(t, sw.Address, func(method string, response []byte) []byte { return trimmed(t, method, response) })
	options.Timeout = patience
	if Must(t, sw.Device.Close()); sw.API == BFRuntime {
		recorded, sw.Device = sw.DialBFRuntime(t, bfrt.Options{Options: options}), sw.DialBFRuntime(t, bfrt.Options{ClientID: 1})
	} else {
		recorded = sw.DialP4Runtime(t, p4rt.Options{Options: options})
		reader, err := p4rt.Dial(sw.Address, p4rt.Options{})
		Must(t, err)
		defer func() { Must(t, reader.Close()) }()
		sw.Device = reader
	}
	recording.Session(t, recorded, func() {
		twins.Compare(Rows(plan, treetest.BoundaryRows(plan.Model, 1)))
		recording.Counters, err = twins.Sim.Counters(t.Context())
		Must(t, err)
	})
}

// trimmed leaves out of BF Runtime's account of its program all that a client does not read.
func trimmed(t *testing.T, method string, response []byte) []byte {
	if method != "/bfrt_proto.BfRuntime/GetForwardingPipelineConfig" {
		return response
	}
	var fixed, own struct {
		Tables []map[string]any `json:"tables"`
	}
	var brief struct {
		Tables []struct {
			ID   uint32 `json:"id"`
			Name string `json:"name"`
			Data []struct {
				Singleton struct {
					ID   uint32 `json:"id"`
					Name string `json:"name"`
				} `json:"singleton"`
			} `json:"data"`
		} `json:"tables"`
	}
	answer := new(bfrtpb.GetForwardingPipelineConfigResponse)
	recode := func(text *[]byte, into any, edit func()) {
		err := json.Unmarshal(*text, into)
		if edit(); err == nil {
			*text, err = json.Marshal(into)
		}
		if err != nil {
			t.Error(err)
		}
	}
	if err := proto.Unmarshal(response, answer); err != nil {
		t.Error(err)
		return response
	}
	keep := func(tables *[]map[string]any, parts ...string) func() {
		return func() {
			*tables = slices.DeleteFunc(*tables, func(table map[string]any) bool {
				name := table["name"].(string) + "."
				return !slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
			})
		}
	}
	answer.Config[0].Profiles = nil
	recode(&answer.Config[0].BfruntimeInfo, &own, keep(&own.Tables, "coppice_"))
	recode(&answer.NonP4Config.BfruntimeInfo, &fixed, keep(&fixed.Tables, "$PORT.", ".device_configuration."))
	recode(&answer.NonP4Config.BfruntimeInfo, &brief, func() {})
	response, _ = proto.Marshal(answer)
	return response
}
