package cli

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/search"
	"coppice/simulator/server"
	"coppice/traffic"
	"coppice/traffic/packet"
	"coppice/traffic/synthetic"
	"coppice/transport/device"
)

// bench is a folder in which commands run.
type bench struct {
	*testing.T
	dir string
}

func newBench(t *testing.T) bench { return bench{t, t.TempDir()} }

func (b bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) file(name, content string) string {
	path := filepath.Join(b.dir, name)
	b.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// exits runs a command that must end with the code, and returns its output and its log.
func (b bench) exits(code int, args ...string) (out, log string) {
	b.Helper()
	var stdout, stderr strings.Builder
	if got := Main(args, nil, &stdout, &stderr); got != code {
		b.Fatalf("%v exited with %d: %s", args, got, &stderr)
	}
	return stdout.String(), stderr.String()
}

// synModel calls a packet by the second name if the feature is set.
func (b bench) synModel(feature model.Feature, classes ...string) (*model.Model, string) {
	m := &model.Model{
		Packets: model.Packets{IPv4: true, TCP: true, UDP: true}, Tasks: []model.Task{{Classes: classes}},
		Features: []model.Feature{{Name: "protocol", Bits: 8, Header: model.Protocol}, feature},
		Tree: &model.Tree{
			Classes: 2, Counts: []float64{1, 1, 1, 0, 0, 1},
			Nodes: []model.Node{{Feature: 1, Left: 1, Right: 2}, {Feature: model.Leaf}, {Feature: model.Leaf}},
		},
	}
	path := filepath.Join(b.dir, "model.json")
	b.must(m.Save(path))
	return m, path
}

var synFlag = model.Feature{Name: "syn", Bits: 1, Header: model.TCPSyn}

func (b bench) synCapture() string {
	values := packet.Plain(model.AllIP)
	plain := packet.Append(nil, &values)
	values[packet.TCPSyn] = 1
	syn := packet.Append(nil, &values)
	var capture bytes.Buffer
	b.must(traffic.WriteCapture(&capture, []traffic.Packet{{Frame: syn}, {Frame: syn[:40]}, {Frame: plain}, {Frame: syn[:5]}, {Frame: syn}}))
	return b.file("packets.pcap", capture.String())
}

const synVerdicts = "index,class\n0,open\n1,\n2,data\n3,\n4,open\n"

func TestReplayOfACapture(t *testing.T) {
	b := newBench(t)
	_, path := b.synModel(synFlag, "data", "open")
	if out, _ := b.exits(0, "replay", path, b.synCapture()); out != synVerdicts {
		t.Errorf("got %q", out)
	}
}

func TestReplayOfATable(t *testing.T) {
	b := newBench(t)
	// No UDP packet has a SYN flag, and the model is not for protocol 1.
	table := b.file("rows.csv", "\ufeffProtocol;SYN\r\n6;1\r\n17;0\r\n17;1\r\n1;1.0\r\n")
	for _, feature := range []model.Feature{synFlag, {Name: "syn", Bits: 1}} {
		_, path := b.synModel(feature, "a,b", "=cmd()")
		out, log := b.exits(0, "replay", path, table)
		if out != "index,class\n0,'=cmd()\n1,\"a,b\"\n2,'=cmd()\n3,'=cmd()\n" || !strings.Contains(log, "past the parser") {
			t.Errorf("got %q and %q", out, log)
		}
	}
}

func TestFlowModelTakesATableOfItsFlows(t *testing.T) {
	b := newBench(t)
	captures, path := filepath.Join(b.dir, "captures"), filepath.Join(b.dir, "model.json")
	b.must(synthetic.Generate(synthetic.Options{Seed: 1, Packets: 10_000}).WriteFolders(captures))
	b.exits(0, "train", "tree", captures, "--label", "folder", "--packets", "3", "-o", path)
	flows, _ := b.exits(0, "features", captures, "--label", "folder", "--packets", "3")
	table := b.file("flows.csv", flows)
	if out, _ := b.exits(0, "replay", path, table); strings.Count(out, "\n") != strings.Count(flows, "\n") || strings.Contains(out, ",\n") {
		t.Errorf("got %.300q", out)
	}
	if windows, _ := b.windows(path, table, "--window", "100000"); len(windows) != 1 || windows[0].FromBaseline > 1e-9 {
		t.Errorf("the training rows differ from their baseline: %+v", windows)
	}
}

func (b bench) serve() (*server.Server, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	b.must(err)
	simulated := server.New(server.Options{})
	b.Cleanup(simulated.Close)
	go func() { _ = simulated.Serve(listener) }()
	return simulated, listener.Addr().String()
}

func TestReplayOnADeviceEqualsTheSimulator(t *testing.T) {
	b := newBench(t)
	args := []string{"replay", shareddata.Path(t, shareddata.DryadTree), shareddata.Path(t, "captures/unsw-nb15-1000.pcap"), "--paper", "--stages", "5"}
	_, address := b.serve()
	want, _ := b.exits(0, args...)
	if got, _ := b.exits(0, append(args, "--device", address)...); got != want || strings.Count(got, "\n") != 1001 {
		t.Errorf("got %.200q, want %.200q", got, want)
	}
}

func TestReplayLeavesADeviceInUseAlone(t *testing.T) {
	b := newBench(t)
	m, path := b.synModel(synFlag, "data", "open")
	result, err := search.Run(t.Context(), search.Request{Model: m})
	b.must(err)
	for _, occupy := range []func(*server.Server){(*server.Server).PoseAsForeign, func(s *server.Server) {
		b.must(s.Switch().Load(t.Context(), device.Pipeline{Program: result.Best.Program}))
		_, err := (&install.Installer{Device: s.Switch()}).Apply(t.Context(), result.Best, compiler.Settings{PortMap: map[uint32]uint32{1: 2}})
		b.must(err)
	}} {
		simulated, address := b.serve()
		occupy(simulated)
		args := []string{"replay", path, b.synCapture(), "--device", address}
		if _, log := b.exits(exitFailure, args...); !strings.Contains(log, "--replace") || simulated.Writes() > 0 {
			t.Errorf("got %q after %d writes", log, simulated.Writes())
		}
		for _, args := range [][]string{append(args, "--replace"), args} { // what replay leaves is free to use
			if out, _ := b.exits(0, args...); out != synVerdicts {
				t.Errorf("got %q", out)
			}
		}
	}
}

func TestSwitchRefusesBadArguments(t *testing.T) {
	b := newBench(t)
	for want, args := range map[string][]string{
		"--insecure": {"--listen", "0.0.0.0:0"}, "is taken": {"1@a", "1@b"}, "named twice": {"a", "a"}, "from 0 to 511": {"512@a"},
	} {
		if _, log := b.exits(exitMisuse, append([]string{"switch"}, args...)...); !strings.Contains(log, want) {
			t.Error(fmt.Sprint(args, " gave ", log))
		}
	}
}
