//go:build conformance

package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/internal/conformance"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/search"
	"coppice/traffic/packet"
	"coppice/traffic/rawport"
	"coppice/transport/device"
	"coppice/transport/p4rt"
)

func TestMain(m *testing.M) { conformance.Main(m) }

// freeBMv2 starts a BMv2 that no controller holds.
func (b bench) freeBMv2() string {
	bmv2 := conformance.BMv2(b.T)
	b.must(bmv2.Device.Close())
	return bmv2.Address
}

func TestConformanceReplayOnBMv2(t *testing.T) {
	b := newBench(t)
	address := b.freeBMv2()
	for _, budget := range [][]string{{"--stages", "5"}, {"--paper", "--stages", "5", "--alpha", "0.9"}} {
		args := append([]string{"replay", shareddata.Path(t, shareddata.DryadTree), shareddata.Path(t, "captures/unsw-nb15-1000.pcap")}, budget...)
		want, _ := b.exits(0, args...)
		if got, _ := b.exits(0, append(args, "--device", address)...); got != want {
			t.Errorf("%v: BMv2 and the simulator differ", budget)
		}
	}
}

func TestConformanceFigure62OnBMv2(t *testing.T) {
	b := newBench(t)
	model, stream := b.thesisStream()
	b.checkFigure62(model, stream, "8", "--device", b.freeBMv2())
}

// veth makes a pair, and returns a port on the end that is not the switch's.
func (b bench) veth(name string) *rawport.Port {
	pair := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name}, PeerName: name + "peer"}
	b.must(netlink.LinkAdd(pair))
	b.must(errors.Join(netlink.LinkSetUp(pair), netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: pair.PeerName}})))
	port, err := rawport.Open(pair.PeerName)
	b.must(err)
	b.Cleanup(func() { b.must(errors.Join(port.Close(), netlink.LinkDel(pair))) })
	return port
}

func TestConformanceSwitchForwardsBetweenInterfaces(t *testing.T) {
	b := newBench(t)
	left, right, address := b.veth("left"), b.veth("right"), "127.0.0.1:"+conformance.FreePort(t)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	command := switchCommand{Interfaces: []string{"left", "7@right"}, Listen: address, CPUPort: 255}
	go func() { stopped <- command.Run(ctx, console{log: io.Discard}) }()
	defer func() { stop(); b.must(<-stopped) }()

	m, _ := b.synModel(synFlag, "data", "open")
	result, err := search.Run(ctx, search.Request{Model: m})
	b.must(err)
	client, err := p4rt.Dial(address, p4rt.Options{})
	b.must(err)
	defer func() { b.must(client.Close()) }()
	conformance.Eventually(t, func() error { return client.Load(ctx, device.Pipeline{Program: result.Best.Program}) })
	settings := compiler.Settings{PortMap: map[uint32]uint32{1: 7}, Policies: map[string]compiler.Policy{"open": "drop"}}
	_, err = (&install.Installer{Device: client}).Apply(ctx, result.Best, settings)
	b.must(err)

	values := packet.Plain(model.AllIP)
	plain := packet.Append(nil, &values)
	tagged := slices.Insert(slices.Clone(plain), 12, 0x88, 0xa8, 0, 5, 0x81, 0, 0, 6)
	values[packet.TCPSyn] = 1
	b.must(errors.Join(left.Write(packet.Append(nil, &values)), left.Write(tagged), left.Write(plain)))
	defer time.AfterFunc(time.Minute, func() { _ = right.Close() }).Stop()
	for _, want := range [][]byte{tagged, plain} {
		if got, err := right.Read(); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %x, %v, want %x", got, err, want)
		}
	}
}
