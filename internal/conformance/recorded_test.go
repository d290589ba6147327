//go:build conformance

package conformance

import (
	"encoding/json"
	"flag"
	"regexp"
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
	answer := new(bfrtpb.GetForwardingPipelineConfigResponse)
	if method != "/bfrt_proto.BfRuntime/GetForwardingPipelineConfig" || proto.Unmarshal(response, answer) != nil {
		return response
	}
	profile := answer.Config[0].Profiles[0]
	profile.Binary = nil
	for _, text := range []*[]byte{&answer.Config[0].BfruntimeInfo, &profile.Context, &answer.NonP4Config.BfruntimeInfo} {
		var file struct {
			Tables []map[string]any `json:"tables"`
		}
		err := json.Unmarshal(*text, &file)
		file.Tables = slices.DeleteFunc(file.Tables, func(table map[string]any) bool { return !readTables.MatchString(table["name"].(string)) })
		for _, table := range file.Tables {
			prune(table)
		}
		if err == nil {
			*text, err = json.Marshal(file)
		}
		if err != nil {
			t.Error(err)
		}
	}
	response, _ = proto.Marshal(answer) // it was decoded a moment ago
	return response
}

var (
	readTables  = regexp.MustCompile(`coppice_|^\$PORT$|device_configuration$`)
	readMembers = strings.Fields(`id name size annotations key match_type type width action_specs data singleton
		actions handle indirect_resources parameter_name action_data_table_refs match_attributes stage_tables pack_format
		action_handle entries fields field_name action_format immediate_fields param_name ternary_indirection_stage_table`)
)

func prune(value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			prune(element)
		}
	case map[string]any:
		for name, member := range value {
			if prune(member); !slices.Contains(readMembers, name) {
				delete(value, name)
			}
		}
	}
}
