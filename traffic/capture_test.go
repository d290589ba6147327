package traffic_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/traffic"
	"coppice/traffic/packet"
	"coppice/traffic/synthetic"
)

func write(tb testing.TB, name, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	must(tb, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func gzipped(tb testing.TB, content string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(content))
	must(tb, errors.Join(err, writer.Close()))
	return packed.String()
}

func captureOf(tb testing.TB, packets []traffic.Packet) string {
	var capture bytes.Buffer
	must(tb, traffic.WriteCapture(&capture, packets))
	return capture.String()
}

func TestSharedFormats(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(shareddata.Path(t, "captures/formats"), "*"))
	for _, path := range append(paths, shareddata.Path(t, "captures/unsw-nb15-1000.pcap")) {
		var parsed packet.Packet
		var failure error
		ip, all := 0, 0
		for p, err := range traffic.Packets(path) {
			if parsed.Parse(p.Frame); parsed.Version != 0 {
				ip++
			}
			all, failure = all+1, err
		}
		if strings.Contains(path, "microsecs_big_endian") {
			if failure == nil || !strings.Contains(failure.Error(), "netlink") {
				t.Errorf("%s: got %v", path, failure)
			}
		} else if failure != nil || ip <= all/2 {
			t.Errorf("%s: %d of %d packets are IP, and then %v", path, ip, all, failure)
		}
	}
}

func TestCaptureCutAtEveryByte(t *testing.T) {
	packets := synthetic.Generate(synthetic.Options{Packets: 2}).Packets
	whole, firstEnds := captureOf(t, packets), len(captureOf(t, packets[:1]))
	for size := firstEnds; size <= len(whole); size++ {
		var got []traffic.Packet
		var failure error
		for p, err := range traffic.Packets(write(t, "cut", gzipped(t, whole[:size]))) {
			if failure = err; err == nil {
				got = append(got, traffic.Packet{Frame: slices.Clone(p.Frame), Time: p.Time})
			}
		}
		if cut := size != firstEnds && size != len(whole); errors.Is(failure, traffic.ErrCutOff) != cut || !cmp.Equal(got, packets[:1+size/len(whole)]) {
			t.Fatalf("%d bytes: %d packets, and then %v", size, len(got), failure)
		}
	}
}

var start = time.Unix(1_700_000_000, 0).Truncate(model.Tick)

// conversation has a packet for each length, a negative one from the server, at the given ticks.
func conversation(clientPort uint32, lengths []int, ticks []int) (packets []traffic.Packet) {
	for i, length := range lengths {
		v := packet.Plain(model.AllIP)
		v[packet.SrcPort], v[packet.DstPort], v[packet.IPLength] = clientPort, 443, uint32(max(length, -length))
		if length < 0 {
			v[packet.SrcPort], v[packet.DstPort] = v[packet.DstPort], v[packet.SrcPort]
			v[packet.SrcAddr3], v[packet.DstAddr3] = v[packet.DstAddr3], v[packet.SrcAddr3]
		}
		packets = append(packets, traffic.Packet{Frame: packet.Append(nil, &v), Time: start.Add(time.Duration(ticks[i]) * model.Tick)})
	}
	return packets
}

func TestStatisticsOfOneFlow(t *testing.T) {
	want := map[string]uint32{
		"length_min": 60, "length_max": 1500, "length_sum": 2260, "length_3": 100, "direction_2": 1,
		"fwd_packets": 3, "bwd_length_mean": 850, "bwd_length_3": 0, "duration": 100, "gap_min": 5, "gap_max": 60, "gap_mean": 25,
		"bwd_gap_min": 25, "fwd_gap_sum": 100, "length_dev": 685, "bwd_length_dev": 1300, "dst_port_1": 443, "gap_1": 0,
	}
	want["length_mean"] = 2240 / 5 // the middle of 2176 to 2303, which share the sum's five leading bits
	// The sixth packet is not measured, and the seventh starts a flow that is too short.
	packets := conversation(5000, []int{60, -200, 100, -1500, 400, 9000, 70}, []int{0, 15, 20, 40, 100, 200, 2000})
	selection := traffic.Selection{Flow: &model.Flow{Packets: 5, TimeoutMS: 1}}
	for name := range want {
		selection.Features = append(selection.Features, name)
	}
	d, err := traffic.Read(traffic.Input{Paths: []string{write(t, "one.pcap", captureOf(t, packets))}}, selection)
	must(t, err)
	if d.Len() != 1 || d.ShortFlows != 1 || d.Flows[0].Packets != 6 {
		t.Fatalf("%d rows and %d short flows", d.Len(), d.ShortFlows)
	}
	for i, feature := range d.Features {
		if got := d.Columns[i][0]; got != want[feature.Name] || feature.Flow.String() != strings.Replace(feature.Name, "gap_sum", "duration", 1) {
			t.Errorf("%s (%v) is %d, want %d", feature.Name, feature.Flow, got, want[feature.Name])
		}
	}
}

func TestFlowLabels(t *testing.T) {
	const second = int(time.Second / model.Tick)
	capture := write(t, "mixed.pcap", captureOf(t, slices.Concat(
		conversation(5000, []int{60}, []int{second / 2}), conversation(5001, []int{-60}, []int{second / 2}),
		conversation(5002, []int{60}, []int{second / 2}), conversation(5000, []int{60}, []int{100 * second}))))
	read := func(table string) (*traffic.Dataset, error) {
		input := traffic.Input{Paths: []string{capture}, Labels: []string{"label"}, FlowLabels: write(t, "labels.csv", table)}
		return traffic.Read(input, traffic.Selection{Flow: &model.Flow{Packets: 1, TimeoutMS: 1000}})
	}
	const header = "Source IP,Destination IP,Source Port,Destination Port,Protocol,Start,End,Label\n"
	const rules = header + "192.0.2.1,198.51.100.1,5000,443,TCP,1700000000,2023-11-14T23:13:20+01:00,attack\n192.0.2.1,198.51.100.1,5001,443,6,,,scan\n"
	for table, want := range map[string][]int16{
		rules:                        {0, 1, traffic.Missing, traffic.Missing},
		rules + "*,*,*,*,*,,,benign": {1, 2, 0, 0},
	} {
		d, err := read(table)
		if must(t, err); !slices.Equal(d.Labels[0], want) {
			t.Errorf("got %v of %v, want %v", d.Labels[0], d.Tasks, want)
		}
	}
	for table, want := range map[string]string{
		rules + "192.0.2.1,198.51.100.1,5001,443,6,,,other": "rows 3 and 4",
		header + "*,*,*,*,*,5/7/2017 10:25,,a":              `row 2, column "Start"`,
		header + "host,*,*,*,*,,,a":                         "not an IP address",
	} {
		if _, err := read(table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSplitKeepsFlowsAndFilesWhole(t *testing.T) {
	var paths []string
	for files, unit := range []string{"flow", "flow", "file", "file", "file"} {
		dir := t.TempDir()
		must(t, synthetic.Generate(synthetic.Options{Seed: uint64(files), Packets: 2000}).WriteFolders(dir))
		paths = append(paths, dir)
		d, err := traffic.Read(traffic.Input{Paths: paths, Labels: []string{traffic.ByFolder}}, traffic.Selection{})
		must(t, err)
		training, heldOut := d.Split(0.25, 1)
		groups := map[string][]int32{"flow": d.Groups, "file": d.Files}[unit]
		trained := map[int32]bool{}
		for _, row := range training {
			trained[groups[row]] = true
		}
		if d.SplitUnit() != unit || slices.ContainsFunc(heldOut, func(row int32) bool { return trained[groups[row]] }) {
			t.Errorf("%d files of each class are not split by %s", files+1, unit)
		}
		if len(heldOut) < d.Len()/8 || len(heldOut) > d.Len()/2 || !slices.Equal(d.Tasks[0].Classes, synthetic.Classes) {
			t.Errorf("%d of %d rows are held out, of %v", len(heldOut), d.Len(), d.Tasks)
		}
	}
}

func BenchmarkCapture(b *testing.B) {
	const count = 1_000_000
	content := captureOf(b, synthetic.Generate(synthetic.Options{Packets: count}).Packets)
	plain, packed := write(b, "plain.pcap", content), write(b, "packed.pcap.gz", gzipped(b, content))
	frames := func(path string) func() {
		return func() {
			for _, err := range traffic.Packets(path) {
				if err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	rows := func(flow *model.Flow) func() {
		return func() {
			_, err := traffic.Read(traffic.Input{Paths: []string{plain}, Labels: []string{traffic.ByFile}}, traffic.Selection{Flow: flow})
			must(b, err)
		}
	}
	for _, way := range []struct {
		name string
		read func()
	}{
		{"frames", frames(plain)}, {"frames of gzip", frames(packed)}, {"packet rows", rows(nil)}, {"flow rows", rows(&model.Flow{Packets: 8, TimeoutMS: 30_000})},
	} {
		b.Run(way.name, func(b *testing.B) {
			for b.Loop() {
				way.read()
			}
			b.ReportMetric(count*float64(b.N)/b.Elapsed().Seconds(), "packets/s")
		})
	}
}
