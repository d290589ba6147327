//go:build conformance

package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"

	"coppice/resources"
	"coppice/transport/bfrt"
	"coppice/transport/link"
	"coppice/transport/p4rt"
)

// API is a way to reach a switch.
type API string

// The APIs.
const (
	BFRuntime API = "bfrt"
	P4Runtime API = "p4rt"
)

// modelPatience is how long a call may take. The model simulates each move of a TCAM row that an insert causes.
const modelPatience = 5 * patience

// emptyChip configures the driver for one Tofino 1 with no program.
const emptyChip = `{
  "chip_list": [{"id": "asic-0", "chip_family": "Tofino", "instance": 0, "pcie_sysfs_prefix": "/nonexistent",
    "sds_fw_path": "share/tofino_sds_fw/avago/firmware"}],
  "instance": 0,
  "p4_devices": [{"device-id": 0, "p4_programs": []}]
}`

// Tofino starts the Tofino 1 ASIC model and the driver, with no program. Their TCP ports
// are fixed, so there is one at a time. Both programs must know their own --install-dir.
func Tofino(t testing.TB, api API) *Switch {
	s := &Switch{API: api, Chip: resources.Tofino1, Address: "127.0.0.1:50052", window: 8, shortest: 60, longest: 1500}
	s.wire(t)
	var ports []map[string]any
	for number, name := range s.interfaces {
		ports = append(ports, map[string]any{"device_port": number, "if": name})
	}
	portMap, err := json.Marshal(map[string]any{"PortToIf": ports})
	Must(t, err)
	Start(t, "tofino-model", "--no-cli", "--logs-disable", "-f", TempFile(t, "ports.json", portMap))
	Eventually(t, func() error { return listening(8001) })

	args := []string{"--conf-file", TempFile(t, "switchd.conf", []byte(emptyChip)), "--init-mode=cold", "--background", "--server-listen-local-only", "--skip-p4"}
	if api == P4Runtime {
		s.Address = "127.0.0.1:9559"
		args = append(args, "--p4rt-server", s.Address)
	}
	Start(t, "bf_switchd", args...)
	Eventually(t, func() error { return listening(50052) })
	if api == P4Runtime {
		s.Device = s.DialP4Runtime(t, p4rt.Options{Options: link.Options{Timeout: modelPatience}, Target: p4rt.SDE})
	} else {
		s.Device = s.DialBFRuntime(t, bfrt.Options{Own: true})
	}
	return s
}

// DialBFRuntime returns a client once it is subscribed.
func (s *Switch) DialBFRuntime(t testing.TB, options bfrt.Options) *bfrt.Client {
	options.Timeout = modelPatience
	client, err := bfrt.Dial(s.Address, options)
	Must(t, err)
	t.Cleanup(func() { Must(t, client.Close()) })
	Eventually(t, func() error { return client.Primary(t.Context()) })
	return client
}

// listening does not connect, since the model would take that for its driver.
func listening(port uint16) error {
	sockets, err := netlink.SocketDiagTCP(syscall.AF_INET)
	sockets6, _ := netlink.SocketDiagTCP(syscall.AF_INET6)
	for _, socket := range append(sockets, sockets6...) {
		if socket.ID.SourcePort == port && socket.State == netlink.TCP_LISTEN {
			return nil
		}
	}
	return cmp.Or(err, fmt.Errorf("nothing listens on port %d", port))
}

// TempFile writes a file that lasts until the test ends.
func TempFile(t testing.TB, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, content, 0o600))
	return path
}
