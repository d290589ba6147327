//go:build conformance

package conformance

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"coppice/compiler/p4c"
	"coppice/compiler/p4c/p4ctest"
	"coppice/compiler/program"
	"coppice/resources"
	"coppice/simulator/server"
	"coppice/traffic/rawport"
	"coppice/transport/device"
	"coppice/transport/p4rt"
)

// Ports is the number of a switch's ports, which count from 1.
const Ports = 3

// patience is how long anything may take on a loaded machine.
const patience = 60 * time.Second

// Frame is a packet that left a switch.
type Frame struct {
	Port  uint32
	Bytes []byte
}

// Switch is a real switch, with a veth pair on each port.
type Switch struct {
	// Device is connected to Address as the primary. Close it to let an agent in.
	Device  device.Device
	Address string
	API     API
	Chip    resources.ChipName
	// Received delivers what leaves any port.
	Received <-chan Frame

	// interfaces holds the switch's end of each port's pair, and ports the test's.
	interfaces map[uint32]string
	ports      map[uint32]*rawport.Port
	// window is how many packets the switch can take at once without losing one.
	window int
	// shortest and longest bound the frames that it passes on unchanged.
	shortest, longest int
	thriftPort        string
}

var pairs atomic.Int32

func (s *Switch) wire(t testing.TB) {
	received := make(chan Frame, 4096)
	s.Received, s.interfaces, s.ports = received, map[uint32]string{}, map[uint32]*rawport.Port{}
	for number := uint32(1); number <= Ports; number++ {
		attributes := netlink.NewLinkAttrs()
		attributes.Name, attributes.MTU = fmt.Sprint("veth", 2*pairs.Add(1)), 9500
		pair := netlink.NewVeth(attributes)
		pair.PeerName = attributes.Name + "peer"
		Must(t, netlink.LinkAdd(pair))
		t.Cleanup(func() { Must(t, netlink.LinkDel(pair)) })
		Must(t, netlink.LinkSetUp(pair))
		Must(t, netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: pair.PeerName}}))
		port, err := rawport.Open(pair.PeerName)
		Must(t, err)
		t.Cleanup(func() { Must(t, port.Close()) })
		s.interfaces[number], s.ports[number] = pair.Name, port
		go func() {
			for frame, err := port.Read(); err == nil; frame, err = port.Read() {
				select {
				case received <- Frame{number, bytes.Clone(frame)}:
				case <-t.Context().Done():
				}
			}
		}()
	}
}

// BMv2 starts simple_switch_grpc as device 0 with no program. Its CPU port is server.DefaultCPUPort.
func BMv2(t testing.TB) *Switch {
	// The kernel drops a tagged frame of under 20 bytes.
	s := &Switch{API: P4Runtime, Chip: resources.BMv2, Address: "127.0.0.1:" + FreePort(t), window: 16, shortest: 20, longest: 9000}
	s.wire(t)
	s.thriftPort = FreePort(t)
	args := []string{"--no-p4", "--thrift-port", s.thriftPort, "--notifications-addr", "ipc://notifications"}
	for number, name := range s.interfaces {
		args = append(args, "-i", fmt.Sprintf("%d@%s", number, name))
	}
	Start(t, "simple_switch_grpc", append(args, "--", "--grpc-server-addr", s.Address, "--cpu-port", fmt.Sprint(server.DefaultCPUPort))...)
	s.Device = s.DialP4Runtime(t, p4rt.Options{Target: p4rt.BMv2})
	return s
}

// DialP4Runtime returns a client once it is the primary.
func (s *Switch) DialP4Runtime(t testing.TB, options p4rt.Options) *p4rt.Client {
	client, err := p4rt.Dial(s.Address, options)
	Must(t, err)
	t.Cleanup(func() { Must(t, client.Close()) })
	Eventually(t, func() error { return client.Primary(t.Context()) })
	return client
}

// Eventually tries until there is no error, and fails the test if that takes minutes.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(20 * patience) // enough to compile for a Tofino
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Load compiles a program with the built-in host, which takes its time from the source MAC address, and loads it.
func (s *Switch) Load(t testing.TB, p *program.Program) {
	t.Helper()
	Must(t, s.Device.Load(t.Context(), p4ctest.Build(t, p4c.Job{Program: p, Chip: s.Chip, TimeFromMAC: usesTime(p)}).Pipeline))
}

// Send puts a frame into a port.
func (s *Switch) Send(t testing.TB, port uint32, frame []byte) {
	t.Helper()
	if s.ports[port] == nil {
		t.Fatalf("the switch has no port %d", port)
	}
	Must(t, s.ports[port].Write(frame))
}

// Receive waits for the next frame from any port, and reports false if none comes.
func (s *Switch) Receive() (Frame, bool) {
	select {
	case frame := <-s.Received:
		return frame, true
	case <-time.After(patience):
		return Frame{}, false
	}
}
