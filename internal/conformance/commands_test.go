//go:build conformance

package conformance

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"coppice/internal/shareddata"
)

func output(t testing.TB, command *exec.Cmd) []byte {
	t.Helper()
	var log bytes.Buffer
	command.Stderr = &log
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", command, err, &log)
	}
	return out
}

// console types commands into BMv2's own shell, which reports errors only in its output.
func (s *Switch) console(t testing.TB, commands []byte) {
	t.Helper()
	shell := exec.Command("simple_switch_CLI", "--thrift-port", s.thriftPort)
	shell.Stdin = bytes.NewReader(commands)
	for line := range strings.Lines(string(output(t, shell))) {
		if strings.Contains(line, "Error") || strings.Contains(line, "Invalid") || strings.Contains(line, "Unknown syntax") {
			t.Fatal(line)
		}
	}
}

func TestConformanceReplayOnADevice(t *testing.T) {
	sw, coppice := BMv2(t), Program(t, "coppice")
	Must(t, sw.Device.Close())
	for _, capture := range []string{"captures/unsw-nb15-1000.pcap", "captures/formats/http_ipv6.pcap"} {
		args := []string{"replay", shareddata.Path(t, shareddata.DryadTree), shareddata.Path(t, capture), "--stages", "5"}
		want := output(t, exec.Command(coppice, args...))
		if got := output(t, exec.Command(coppice, append(args, "--device", sw.Address)...)); !bytes.Equal(got, want) || len(want) < 500 {
			t.Errorf("%s: BMv2 gave %d bytes, and the simulator %d others", capture, len(got), len(want))
		}
	}
}

// TestConformanceInstallByHand follows the manual: compile, p4c, and the commands in BMv2's shell.
func TestConformanceInstallByHand(t *testing.T) {
	sw, dir, m := BMv2(t), t.TempDir(), sharedTree(t)
	output(t, exec.Command(Program(t, "coppice"), "compile", shareddata.Path(t, shareddata.DryadTree), "--stages", "5",
		"--arch", "v1model", "--policy", "1=port=3", "-o", dir))
	output(t, exec.Command("p4c", "--target", "bmv2", "--arch", "v1model", "-o", dir, filepath.Join(dir, "program.p4")))
	commands, err := os.ReadFile(filepath.Join(dir, "commands.txt"))
	Must(t, err)
	sw.console(t, []byte("load_new_config_file "+filepath.Join(dir, "program.json")+"\nswap_configs\n"))
	sw.console(t, commands)
	for _, probe := range boundaryProbes(t, m, 1000) {
		sw.Send(t, InPort, probe.frame)
		if got, _ := sw.Receive(); got.Port != uint32(OutPort+probe.class) || !bytes.Equal(got.Bytes, probe.frame) {
			t.Fatalf("a packet of class %d left by port %d as %x", probe.class, got.Port, got.Bytes)
		}
	}
}
