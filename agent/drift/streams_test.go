package drift_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"coppice/agent/drift"
	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/traffic"
)

const (
	cicidsDrift    = "cicids2017-drift"
	thesisFeatures = "flow iat min,flow iat max,flow iat mean,min packet length,max packet length,packet length mean,flow duration"
)

// tables gives the label and the features of each shared table. No features means every column of numbers.
var tables = map[string]struct{ label, features string }{
	cicidsDrift:          {"label", thesisFeatures},
	"cicids2017-stream":  {"Labelb", ""},
	"cicids2017-raw-th1": {"Label", "Destination Port,Flow Duration,Flow Bytes/s,Flow IAT Mean,Max Packet Length,Total Fwd Packets"},
	"cicids2017-raw-tu1": {"Label", "Destination Port,Flow Duration,Flow Bytes/s,Flow IAT Mean,Max Packet Length,Total Fwd Packets"},
	"iscx-nonvpn":        {"class1", ""},
	"unsw-nb15":          {"attack_cat", "dur,spkts,dpkts,sbytes,dbytes,sttl,dttl,smean,dmean,ct_src_ltm,ct_dst_ltm"},
	"unsw-iot":           {"label", "Proto,Dur,SrcBytes,DstBytes,sTtl,dTtl,SrcLoad,DstLoad,SrcPkts,DstPkts,sMeanPktSz,dMeanPktSz"},
}

func readTable(t *testing.T, name string) *traffic.Dataset {
	var selection traffic.Selection
	if features := tables[name].features; features != "" {
		selection.Features = strings.Split(features, ",")
	}
	input := traffic.Input{Paths: []string{shareddata.Path(t, "flows/"+name+".csv.gz")}, Labels: []string{tables[name].label}}
	data, err := traffic.Read(input, selection)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func rowRange(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// judge runs the default detector over a stream of rows. With no training rows it learns its baseline.
func judge(data *traffic.Dataset, training, stream []int32, size int) (verdicts []drift.Verdict) {
	m := &model.Model{Features: data.Features, Baseline: model.NewBaseline(data.Features, data.Subset(training).Columns)}
	var baseline [][]uint64
	if m.Baseline != nil {
		for _, h := range m.Baseline.Histograms {
			baseline = append(baseline, h.Counts)
		}
	}
	detector := drift.NewDetector(drift.Sensitivity{}, baseline)
	for rows := range slices.Chunk(stream, size) {
		var histograms []drift.Histogram
		for i, feature := range m.Features {
			edges := histogram.Edges(m, i, compiler.Settings{})
			counts := make([]uint64, len(edges)+1)
			for _, row := range rows {
				counts[model.BinOf(edges, data.Columns[i][row])]++
			}
			histograms = append(histograms, drift.Histogram{Feature: feature.Name, Edges: edges, Counts: counts})
		}
		verdicts = append(verdicts, detector.Judge(histograms))
	}
	return verdicts
}

func alarms(verdicts []drift.Verdict) (windows []int) {
	for i, verdict := range verdicts {
		if verdict.Drift {
			windows = append(windows, i)
		}
	}
	return windows
}

// score counts the changes, one every ten windows, that raised an alarm within a window, and the other alarms.
func score(raised []int, changes int) (found, others int) {
	for change := 1; change <= changes; change++ {
		if slices.Contains(raised, 10*change) || slices.Contains(raised, 10*change+1) {
			found++
		}
	}
	return found, len(raised) - found
}

func TestFindsTheSixChangesOfCICIDS(t *testing.T) {
	data := readTable(t, cicidsDrift)
	verdicts := judge(data, rowRange(1000), rowRange(data.Len()), 100)
	raised := alarms(verdicts)
	t.Log("alarms in windows", raised)
	if found, others := score(raised, 6); found != 6 || others > 1 {
		t.Errorf("found %d changes, with %d other alarms", found, others)
	}
}

func draw(random *rand.Rand, from []int32, n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = from[random.IntN(len(from))]
	}
	return rows
}

func rowsOfClass(data *traffic.Dataset, name string) []int32 {
	class := slices.Index(data.Tasks[0].Classes, name)
	return slices.DeleteFunc(rowRange(data.Len()), func(row int32) bool { return int(data.Labels[0][row]) != class })
}

// Each stretch of 1,000 rows is half one background class and half a class that changes, as in the thesis's stream.
func TestFindsChangesInOtherStreams(t *testing.T) {
	for name, classes := range map[string][]string{
		"unsw-nb15": {"Normal", "Exploits", "Generic", "Fuzzers", "DoS", "Reconnaissance", "Generic", "Exploits"},
		"unsw-iot":  {"1", "2", "3", "4", "5", "6", "2", "4"},
	} {
		data := readTable(t, name)
		const seeds = 20
		var found, others int
		for seed := range uint64(seeds) {
			random := rand.New(rand.NewPCG(seed, 7))
			var stream []int32
			for _, class := range classes[1:] {
				stretch := append(draw(random, rowsOfClass(data, classes[0]), 500), draw(random, rowsOfClass(data, class), 500)...)
				random.Shuffle(len(stretch), func(i, j int) { stretch[i], stretch[j] = stretch[j], stretch[i] })
				stream = append(stream, stretch...)
			}
			f, o := score(alarms(judge(data, stream[:1000], stream, 100)), 6)
			found, others = found+f, others+o
		}
		t.Logf("%s: %d of %d changes found, %d other alarms", name, found, 6*seeds, others)
		if found < 6*seeds*9/10 || others > seeds {
			t.Errorf("%s: too few found, or too many others", name)
		}
	}
}

func TestStationaryStreamsStayQuiet(t *testing.T) {
	for name := range tables {
		data := readTable(t, name)
		const seeds, windows = 4, 500
		raised := 0
		for seed := range uint64(seeds) {
			random, all := rand.New(rand.NewPCG(seed, 3)), rowRange(data.Len())
			raised += len(alarms(judge(data, draw(random, all, 1000), draw(random, all, 100*windows), 100)))
		}
		t.Logf("%s, %d features: %d false alarms in %d windows", name, len(data.Features), raised, seeds*windows)
		if raised > seeds*windows/500 {
			t.Errorf("%s: over 1 false alarm in 500 windows", name)
		}
	}
}
