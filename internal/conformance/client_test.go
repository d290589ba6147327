//go:build conformance

package conformance

import (
	"errors"
	"slices"
	"testing"

	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/transport/device"
	"coppice/transport/device/devicetest"
	"coppice/transport/p4rt"
)

func TestConformanceClientOnBMv2(t *testing.T) {
	sw := BMv2(t)
	if _, err := sw.Device.Program(t.Context()); !errors.Is(err, device.ErrNoProgram) {
		t.Errorf("an empty switch: %v", err)
	}
	if simulated, err := sw.Device.(*p4rt.Client).Simulated(t.Context()); simulated || err != nil {
		t.Errorf("Simulated: %v, %v", simulated, err)
	}
	checkClient(t, sw)

	second, err := p4rt.Dial(sw.Address, p4rt.Options{ElectionID: 1000, Reclaim: true, Role: "guest"})
	Must(t, err)
	defer func() { Must(t, second.Close()) }()
	if err := second.Write(t.Context(), devicetest.Inserts(1)); !errors.Is(err, device.ErrNotPrimary) {
		t.Errorf("a second client: %v", err)
	}
	Must(t, sw.Device.Write(t.Context(), []device.Write{devicetest.EchoOn(server.DefaultCPUPort)}))
	Must(t, sw.Device.Close())
	<-second.Changes()
	Must(t, second.SendPacket(t.Context(), devicetest.Frame(11)))
	if got := <-second.Packets(); !slices.Equal(got[2:], devicetest.Frame(11)) {
		t.Errorf("packet-in: %x", got)
	}
}

// checkClient tries every kind of write, read, counter and digest.
func checkClient(t *testing.T, sw *Switch) {
	const size = 512
	twins := sw.TwinsOf(t, devicetest.Program(size))
	devicetest.Contract(t, sw.Device, size)

	// The wider rule comes later and has the lower priority, so it wins only if priorities are upside down.
	narrow, wide := devicetest.Rule(11, 5), devicetest.Rule(8, 6)
	narrow.Entry.Priority, wide.Entry.Match[1].Aux = 2, 0xfe&^2
	digest := devicetest.Rule(20, 0)
	writes := []device.Write{narrow, wide, digest, devicetest.EchoOn(InPort)}
	Must(t, errors.Join(twins.Sim.Write(t.Context(), writes), sw.Device.Write(t.Context(), writes)))
	var packets []simulator.Input
	for ttl := range uint32(24) {
		packets = append(packets, simulator.Input{Frame: devicetest.Frame(ttl), Port: InPort})
	}
	twins.Compare(packets)
	devicetest.FillsUp(t, sw.Device, size)
}

func TestConformanceClientOnTofino(t *testing.T) {
	t.Run("p4rt", func(t *testing.T) { checkClient(t, Tofino(t, P4Runtime)) })
	t.Run("bfrt", func(t *testing.T) {
		sw := Tofino(t, BFRuntime)
		if _, err := sw.Device.Program(t.Context()); !errors.Is(err, device.ErrNoProgram) {
			t.Errorf("an empty switch: %v", err)
		}
		checkClient(t, sw)
	})
}
