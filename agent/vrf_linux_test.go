package agent

import (
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"

	"coppice/transport/fleet"
)

// The loopback device stands in for a VRF, since the socket option is the same.
func TestTheNATSSocketIsBoundToTheNamedDevice(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dial := func(vrf string) error {
		config, err := Config{NATS: NATSConfig{VRF: vrf}}.linkConfig(nil, fleet.Desired{})
		if err != nil {
			return err
		}
		conn, err := config.Dialer.Dial("tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		return conn.Close()
	}
	if err := dial("lo"); errors.Is(err, syscall.EPERM) {
		t.Skip(err)
	} else if err != nil {
		t.Error(err)
	}
	if err := dial("no-such-vrf"); err == nil || !strings.Contains(err.Error(), "no-such-vrf") {
		t.Errorf("a missing VRF gave %v", err)
	}
}
