package p4rt

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"coppice/transport/device"
	"coppice/transport/device/devicetest"
	"coppice/transport/p4rt/wire"
)

func TestDeviceConfigs(t *testing.T) {
	const (
		bfrt = `{"tables":[{"name":"p.I.coppice_table_a"}]}`
		// hostOnly is a field of P4Info that our subset lacks, which must reach the device all the same.
		hostOnly = "\x22\x02\x08\x07"
	)
	info, err := wire.Describe(devicetest.Program(8))
	devicetest.Must(t, err)
	encoded, err := proto.Marshal(info)
	devicetest.Must(t, err)
	encoded = append(encoded, hostOnly...)
	bmv2 := map[string][]byte{"p4info.bin": encoded, "program.json": []byte("{}")}
	tofino := map[string][]byte{"p4info.bin": encoded, "tofino2.bin": []byte("BIN"), "context.json": []byte("{}"), "bfrt.json": []byte(bfrt)}

	for _, test := range []struct {
		target        Target
		files         map[string][]byte
		want, refusal string
	}{
		{"", bmv2, "{}", ""},
		{SDE, tofino, "\x07\x00\x00\x00coppice\x03\x00\x00\x00BIN\x02\x00\x00\x00{}\x01\x00\x00\x00p\x2b\x00\x00\x00" + bfrt, ""},
		{Stratum, tofino, "\x0a\x07coppice\x12\x2b" + bfrt + "\x1a\x12" + "\x0a\x01p\x12\x02{}\x1a\x03BIN\x22\x04\x00\x01\x02\x03", ""},
		{"", tofino, "", "stratum or sde"},
		{BMv2, tofino, "", "no program.json"},
		{BMv2, nil, "", "no p4info.bin"},
		{Stratum, bmv2, "", "no tofino.bin"},
	} {
		config, err := pack(device.Pipeline{Program: devicetest.Program(8), Files: test.files}, test.target)
		if test.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("%q: got %v, want a refusal with %q", test.target, err, test.refusal)
			}
		} else if err != nil || string(config.P4DeviceConfig) != test.want || string(config.P4Info.ProtoReflect().GetUnknown()) != hostOnly {
			t.Errorf("%q: got %q, %v", test.target, config.GetP4DeviceConfig(), err)
		}
	}
}
