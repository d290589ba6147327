package byhand

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"

	"coppice/compiler/program"
	"coppice/transport/device/devicetest"
)

var entries = program.Entries{
	devicetest.Selector: {{Args: []uint32{1}}},
	devicetest.Rules:    {devicetest.Rule(64, 5).Entry, devicetest.Rule(3, 0).Entry},
	devicetest.PortMap:  {devicetest.EchoOn(7).Entry},
}

func TestSwitchCLI(t *testing.T) {
	const want = `table_set_default coppice_table_selector do_select 1
table_clear coppice_table_rules
table_add coppice_table_rules do_decide 0 64&&&255 0->65535 => 5 5 2147483646
table_add coppice_table_rules do_report 0 3&&&255 0->65535 => 2147483646
table_clear coppice_table_hosts
table_clear coppice_table_port_map
table_add coppice_table_port_map do_answer 7 =>
`
	if diff := cmp.Diff(want, string(SwitchCLI(devicetest.Program(8), entries))); diff != "" {
		t.Error(diff)
	}
}

func TestBFRTPython(t *testing.T) {
	const want = `

install(bfrt, {
    "coppice_table_selector": [
        ("set_default_with_do_select", 1,),
    ],
    "coppice_table_rules": [
        ("add_with_do_decide", 0, 64, 255, 0, 65535, 16777214, 5, 5,),
        ("add_with_do_report", 0, 3, 255, 0, 65535, 16777214,),
    ],
    "coppice_table_hosts": [
    ],
    "coppice_table_port_map": [
        ("add_with_do_answer", 7,),
    ],
})
`
	if diff := cmp.Diff(want, string(bytes.TrimPrefix(BFRTPython(devicetest.Program(8), entries), installer))); diff != "" {
		t.Error(diff)
	}
}
