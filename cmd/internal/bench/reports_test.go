package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	"coppice/agent/drift"
	"coppice/transport/fleet"
)

// windowsInAnHour is what a switch reports with default settings.
const windowsInAnHour = 60

// reportAnHour sends, for each switch, the windows of model.json on new traffic, the last as an alarm, and a full batch of samples.
func reportAnHour(b *testing.B, config fleet.LinkConfig, names []string) {
	coppice(b, "generate captures --mixed traffic.pcap --packets %d --seed %d", 1000*windowsInAnHour, *seed)
	printed, err := exec.Command("coppice", words("drift model.json traffic.pcap --window 1000 --json")...).Output()
	must(b, err)
	var reports []fleet.Report
	for window := range bytes.Lines(printed) {
		reports = append(reports, fleet.Report{Kind: fleet.Window, Payload: window})
	}
	reports[len(reports)-1].Kind = fleet.Alarm
	reports = append(reports, fleet.Report{Kind: fleet.Samples, Payload: drawSamples(b)})
	for _, config.Name = range names {
		link, err := fleet.Join(config)
		must(b, err)
		for i, report := range reports {
			report.ID, report.Time = fmt.Sprint(i), time.Now()
			must(b, link.Publish(b.Context(), report))
		}
		link.Close()
	}
}

func drawSamples(b *testing.B) []byte {
	random, samples := rand.New(rand.NewPCG(*seed, 1)), drift.Samples{Format: drift.Format, Alarm: time.Now()}
	for feature := range usual.features {
		samples.Features = append(samples.Features, fmt.Sprint("column", feature))
	}
	for range drift.DefaultSampleRows {
		sample := drift.Sample{Time: time.Now(), Class: "class0"}
		for range samples.Features {
			sample.Values = append(sample.Values, float64(random.IntN(1<<16)))
		}
		samples.Rows = append(samples.Rows, sample)
	}
	payload, err := json.Marshal(samples)
	must(b, err)
	return payload
}

// watchAll lasts from the start of watch until it has printed the status and the alarm of every switch.
func watchAll(b *testing.B, switches int) {
	command := prepare(b, words("coppice watch --all --since 1h --json"))
	printed, err := command.StdoutPipe()
	must(b, err)
	process := start(b, command)
	type event struct{ Event, Switch string }
	seen := map[event]bool{}
	for lines := json.NewDecoder(printed); len(seen) < 2*switches; {
		var next event
		must(b, lines.Decode(&next))
		seen[next] = true
	}
	reportPeak(b, process)
}
