package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"coppice/internal/usertext"
	"coppice/model"
	"coppice/traffic"
)

// labelFlags say where the labels of the data are.
type labelFlags struct {
	Label      []string `placeholder:"COL" help:"Label column of each task. For captures: folder (the default, except in coppice features), file, or a column of --flow-labels."`
	FlowLabels string   `placeholder:"CSV" help:"Table of 5-tuples and times that labels captures."`
}

// input uses the given labels for tables if the flags name none.
func (f labelFlags) input(paths, usual []string) (traffic.Input, error) {
	input := traffic.Input{Paths: paths, Labels: f.Label, FlowLabels: f.FlowLabels}
	if len(input.Labels) > 0 {
		return input, nil
	}
	captures, err := traffic.AreCaptures(paths)
	input.Labels = usual
	if captures && f.FlowLabels == "" && (len(usual) != 1 || usual[0] != traffic.ByFile) {
		input.Labels = []string{traffic.ByFolder}
	}
	return input, err
}

// featureFlags say how names become features.
type featureFlags struct {
	Map     traffic.Mapping `mapsep:"," placeholder:"NAME=OURS" help:"Tie a name to a header field or flow statistic (see \"coppice features\"), or to \"carried\"."`
	Packets int             `placeholder:"N" help:"Classify flows, by statistics of their first N packets."`
	Timeout time.Duration   `default:"30s" help:"Silence that ends a flow."`
}

// flow is nil unless the flags ask for flows.
func (f featureFlags) flow() (*model.Flow, error) {
	if f.Packets == 0 {
		return nil, nil
	}
	flow := &model.Flow{Packets: f.Packets, TimeoutMS: int(f.Timeout.Milliseconds())}
	if err := flow.Check(nil); err != nil {
		return nil, misuse{err}
	}
	return flow, nil
}

// noted prints what a reader left out or filled in.
func noted(c console, data *traffic.Dataset, err error) (*traffic.Dataset, error) {
	if err != nil {
		return nil, err
	}
	c.remark("note", data.Notes...)
	return data, nil
}

// remark logs lines of one kind. A log that cannot be written does not stop the work.
func (c console) remark(kind string, lines ...string) {
	for _, line := range lines {
		_, _ = fmt.Fprintf(c.log, "%s: %s\n", kind, usertext.Terminal(line))
	}
}

// checkOutput refuses, before any work, a path that cannot be written or that would replace data.
func checkOutput(output string, inputs ...string) error {
	if _, err := os.Stat(filepath.Dir(output) + "/."); err != nil {
		return fmt.Errorf("cannot write %s: %w", output, errors.Unwrap(err))
	}
	existing, err := os.Lstat(output)
	if err != nil {
		return nil
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(existing, info) {
			return misuse{fmt.Errorf("the output %s would replace an input: name another file", output)}
		}
	}
	switch {
	case !existing.Mode().IsRegular():
		return misuse{fmt.Errorf("the output %s is a folder, a link or a device: name a file", output)}
	case traffic.IsData(output):
		return misuse{fmt.Errorf("the output %s would replace a capture or a table: name another file", output)}
	}
	return nil
}

// describeFeatures says where a switch gets a model's features from.
func describeFeatures(m *model.Model) string {
	var header, flow, carried []string
	for _, feature := range m.Features {
		switch name := usertext.Terminal(feature.Name); {
		case feature.Carried():
			carried = append(carried, name)
		case feature.Flow != nil:
			flow = append(flow, name)
		default:
			header = append(header, name)
		}
	}
	var text strings.Builder
	describe := func(source string, names []string) {
		if len(names) > 0 {
			fmt.Fprintf(&text, "%s: %s\n", source, strings.Join(names, ", "))
		}
	}
	if m.Flow != nil {
		describe(fmt.Sprintf("Measured over a flow's first %d packets", m.Flow.Packets), flow)
	}
	describe("Read from each packet's headers", header)
	describe("Carried to the switch in the feature header", carried)
	return text.String()
}
