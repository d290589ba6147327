package recordtest_test

import (
	"testing"

	"coppice/transport/bfrt"
	"coppice/transport/device"
	"coppice/transport/device/devicetest"
	"coppice/transport/link"
	"coppice/transport/p4rt"
	"coppice/transport/recordtest"
)

func TestClientsRepeatWhatRealDevicesAccepted(t *testing.T) {
	type dialer func(link.Options) (device.Device, error)
	p4Runtime := func(target p4rt.Target) dialer {
		return func(options link.Options) (device.Device, error) {
			return p4rt.Dial("recording", p4rt.Options{Options: options, Target: target})
		}
	}
	for name, dial := range map[string]dialer{
		"bmv2":        p4Runtime(p4rt.BMv2),
		"tofino-p4rt": p4Runtime(p4rt.SDE),
		"tofino-bfrt": func(options link.Options) (device.Device, error) {
			return bfrt.Dial("recording", bfrt.Options{Options: options})
		},
	} {
		t.Run(name, func(t *testing.T) {
			recording, err := recordtest.Load("testdata/" + name + ".json.gz")
			devicetest.Must(t, err)
			client, err := dial(recording.Play(t))
			devicetest.Must(t, err)
			defer func() { devicetest.Must(t, client.Close()) }()
			recording.Session(t, client, func() {})
		})
	}
}
