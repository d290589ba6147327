package recordtest_test

import (
	"testing"

	"coppice/transport/device"
	"coppice/transport/device/devicetest"
	"coppice/transport/link"
	"coppice/transport/p4rt"
	"coppice/transport/recordtest"
)

func TestClientsRepeatWhatRealDevicesAccepted(t *testing.T) {
	p4Runtime := func(options link.Options) (device.Device, error) {
		return p4rt.Dial("recording", p4rt.Options{Options: options})
	}
	for name, dial := range map[string]func(link.Options) (device.Device, error){
		"bmv2": p4Runtime,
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
