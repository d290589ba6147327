package cli

import (
	"context"
	"encoding/csv"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"coppice/agent"
	"coppice/model"
	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/traffic/packet"
	"coppice/traffic/synthetic"
	"coppice/transport/fleet/natstest"
)

// runSwitch runs an agent and its simulated switch, under traffic that repeats, until the test ends.
func (b bench) runSwitch(url string, traffic synthetic.Traffic) {
	device := server.New(server.Options{})
	config := agent.DefaultConfig()
	config.Name, config.StateDir, config.NATS.URL, config.Trust.AllowUnsigned = "=leaf", "", url, true
	config.Device.Poll, config.Drift.Window, config.Drift.SampleRows = 20*time.Millisecond, 50*time.Millisecond, 100
	config.Drift.MinCount, config.Host.PortMap = 2*len(traffic.Packets), agent.PortMap{0: 1}
	running, err := agent.New(config, agent.Options{Dialer: device.Dial, Log: slog.New(slog.DiscardHandler)})
	b.must(err)
	ctx, stop := context.WithCancel(context.Background())
	var work sync.WaitGroup
	b.Cleanup(func() { stop(); work.Wait(); device.Close() })
	work.Go(func() { _ = running.Run(ctx) })
	work.Go(func() {
		var out simulator.Output
		for pace := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-pace {
			for _, p := range traffic.Packets {
				_ = device.Process(simulator.Input{Frame: p.Frame}, &out) // dropped until there is a program
			}
		}
	})
}

func TestFromAnAlarmToANewModel(t *testing.T) {
	b, url := newBench(t), natstest.New(t).URL()
	at := func(name string) string { return filepath.Join(b.dir, name) }
	const features = "ip_length,ttl,dst_port"
	b.must(synthetic.Generate(synthetic.Options{Seed: 1, Packets: 5000}).WriteFolders(at("old")))
	b.exits(0, "train", "tree", at("old"), "--label", "folder", "--features", features, "-o", at("model.json"))
	oldRows, _ := b.exits(0, "features", at("old"), "--label", "folder", "--features", features)
	b.file("old.csv", oldRows)

	shifted := synthetic.Generate(synthetic.Options{Seed: 2, Packets: 499, Shift: 1})
	b.runSwitch(url, shifted)
	b.exits(0, "push", at("model.json"), "--switch", "=leaf", "--unsigned", "--no-wait", "--nats", url)
	b.exits(0, "samples", "--wait", "1m", "-o", at("new.csv"), "--nats", url)
	b.exits(exitMisuse, "samples", "-o", at("new.csv"), "--nats", url)

	if out, _ := b.exits(0, "drift", "--html", at("drift.html"), "--nats", url); !strings.Contains(out, "drifted") {
		t.Errorf("the fleet's drift is\n%s", out)
	}
	windows, alarms := b.windows("--nats", url, "--switch", "=leaf")
	if len(alarms) == 0 || !slices.Contains(windows[alarms[0]].Moved, "ttl") {
		t.Fatalf("alarms %v in %+v", alarms, windows)
	}

	if _, log := b.exits(1, "train", "tree", at("old"), at("new.csv"), "--features", features, "-o", at("new.json")); !strings.Contains(log, `fill in the column "folder"`) {
		t.Errorf("training on unlabelled samples says %s", log)
	}
	b.label(at("new.csv"), shifted)
	b.exits(0, "train", "tree", at("old.csv"), at("new.csv"), "--label", "folder", "--features", features, "-o", at("new.json"))
	b.exits(0, "train", "tree", at("old"), at("new.csv"), "--features", features, "-o", at("mixed.json"))
	mixed, err := model.Load(at("mixed.json"))
	b.must(err)
	samples, err := os.ReadFile(at("new.csv"))
	b.must(err)
	unbinned := strings.Count(string(samples), "\n") - 1
	for _, count := range mixed.Baseline.Histograms[0].Counts {
		unbinned -= int(count)
	}
	if unbinned != 0 {
		t.Errorf("the baseline is not that of the samples: %+v", mixed.Baseline)
	}
	retrained, err := model.Load(at("new.json"))
	if b.must(err); retrained.Features[1].Header != model.TTL || !slices.Equal(retrained.Tasks[0].Classes, synthetic.Classes) {
		t.Errorf("the new model has %+v and %+v", retrained.Features, retrained.Tasks)
	}
}

func TestRetrainingWithABaselineEndsTheAlarm(t *testing.T) {
	b := newBench(t)
	at := func(name string) string { return filepath.Join(b.dir, name) }
	b.exits(0, "generate", at("old"), "--packets", "60000")
	b.exits(0, "generate", at("later"), "--mixed", at("later.pcap"), "--packets", "60000", "--shift", "1", "--seed", "1")
	for window, flags := range map[string][]string{"5000": nil, "200": {"--packets", "4"}} {
		train := append([]string{"train", "tree", at("old"), at("later"), "-o", at("model.json")}, flags...)
		b.exits(0, train...)
		_, blended := b.windows(at("model.json"), at("later.pcap"), "--window", window)
		b.exits(0, append(train, "--baseline", at("later.pcap"))...)
		if _, rebased := b.windows(at("model.json"), at("later.pcap"), "--window", window); len(blended) == 0 || len(rebased) > 0 {
			t.Errorf("%v: alarms in windows %v with all data for a baseline, and %v with the later", flags, blended, rebased)
		}
	}
	b.exits(1, "train", "tree", at("old"), "--baseline", at("missing.pcap"), "-o", at("model.json"))
}

// label fills in the label of each sample, which must be of a packet that was sent.
func (b bench) label(path string, sent synthetic.Traffic) {
	labels := map[string]string{}
	for i, p := range sent.Packets {
		var parsed packet.Packet
		parsed.Parse(p.Frame)
		v := parsed.Values
		labels[fmt.Sprint(v[packet.IPLength], v[packet.TTL], v[packet.DstPort])] = synthetic.Classes[sent.Labels[i]]
	}
	content, err := os.ReadFile(path)
	b.must(err)
	records, err := csv.NewReader(strings.NewReader(string(content))).ReadAll()
	if b.must(err); len(records) < 101 || strings.Join(records[0], ",") != "ip_length,ttl,dst_port,folder,predicted,switch,sampled_at" {
		b.Fatalf("%d records under %v", len(records), records[0])
	}
	for _, record := range records[1:] {
		if record[3] = labels[strings.Join(record[:3], " ")]; record[3] == "" || record[5] != "'=leaf" {
			b.Fatalf("no such packet was sent: %v", record)
		}
	}
	var labelled strings.Builder
	b.must(csv.NewWriter(&labelled).WriteAll(records))
	b.file(filepath.Base(path), labelled.String())
}
