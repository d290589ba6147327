package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"coppice/model"
)

// Labels of captures that need no table.
const (
	ByFolder = "folder"
	ByFile   = "file"
)

// UsualLabel is the label column of a table, unless another is named.
const UsualLabel = "label"

// Carried is the target in a Mapping that makes a feature carried, whatever its name.
const Carried = "carried"

// Input says where rows and their labels come from.
type Input struct {
	// Paths lists files and folders. Captures that come with tables are labelled by folder, unless Labels or FlowLabels say otherwise.
	Paths []string
	// Labels names a column for each task. For captures a label is ByFolder, ByFile or a column of FlowLabels.
	Labels []string
	// FlowLabels is the path of a table of 5-tuples and times that labels captures.
	FlowLabels string

	ctx context.Context
}

// Until returns an Input whose reading stops when a context ends.
func (in Input) Until(ctx context.Context) Input {
	in.ctx = ctx
	return in
}

// stopped is the error of the context, if there is one.
func (in Input) stopped() error {
	if in.ctx == nil {
		return nil
	}
	return in.ctx.Err()
}

// Selection says which features to take from an Input.
type Selection struct {
	// Features is empty for every column of numbers, or for the usual features of captures.
	Features []string
	// Without names features to leave out of those.
	Without []string
	Mapping Mapping
	// Flow makes each row a flow rather than a packet, and lets features be statistics.
	Flow *model.Flow
	// Fallback asks for the FirstPackets of captures too, with the usual features of packets.
	Fallback bool
}

// Mapping ties foreign feature names to a header source, a flow statistic or Carried.
type Mapping map[string]string

// Target is what a name is mapped to, or else the name itself.
func (m Mapping) Target(name string) (target string, mapped bool) {
	for _, foreign := range slices.Sorted(maps.Keys(m)) {
		if NameKey(foreign) == NameKey(name) {
			return m[foreign], true
		}
	}
	return name, false
}

// Feature says what a name stands for. A carried feature has no width yet. A name
// is a statistic by itself only with flows, and a source only if that is no address or time.
func (m Mapping) Feature(name string, flows bool) (model.Feature, error) {
	target, mapped := m.Target(name)
	if s, ok := model.ParseStatistic(strings.ReplaceAll(strings.ToLower(tidy(target)), " ", "_")); ok && (flows || mapped) {
		if !flows {
			return model.Feature{}, fmt.Errorf("%q is a statistic of a flow: say over how many packets with --packets", target)
		}
		return model.Feature{Name: name, Bits: s.Bits(), Flow: &s}, nil
	}
	for _, info := range model.Sources {
		if NameKey(string(info.Source)) == NameKey(target) && (mapped || info.Bits <= 16) {
			return model.Feature{Name: name, Bits: info.Bits, Header: info.Source}, nil
		}
	}
	if mapped && NameKey(target) != Carried {
		return model.Feature{}, unknownFeature(target)
	}
	return model.Feature{Name: name}, nil
}

// Check refuses a mapping of a name that is not among the features, which is likely misspelt.
func (m Mapping) Check(features []string) error {
	for foreign := range m {
		if !hasName(features, foreign) {
			return fmt.Errorf("--map names %q, which is not a feature: %s", foreign, Suggest(foreign, features))
		}
	}
	return nil
}

func unknownFeature(name string) error {
	var known []string
	for _, info := range model.Sources {
		known = append(known, string(info.Source))
	}
	known = append(known, UsualFlowFeatures...)
	return fmt.Errorf(`a switch measures nothing named %q: %s ("coppice features" lists all)`, name, Suggest(name, known))
}

// The features taken from captures unless others are named. They leave out
// addresses, which tell hosts apart rather than traffic.
var (
	UsualPacketFeatures = []string{
		"ip_length", "protocol", "dont_fragment", "ttl", "src_port", "dst_port", "tcp_syn", "tcp_rst", "tcp_window",
	}
	UsualFlowFeatures = []string{"length_min", "length_max", "length_sum", "length_1", "gap_max", "dst_port_1", "ttl_1", "tcp_window_1"}
)

// Read makes a data set to train on. It chooses each carried feature's width and scale.
func Read(input Input, selection Selection) (*Dataset, error) {
	files, err := findInputs(input.Paths)
	if err != nil {
		return nil, err
	}
	if len(input.Labels) > model.MaxTasks {
		return nil, fmt.Errorf("%d labels are more than the %d that a model can have", len(input.Labels), model.MaxTasks)
	}
	d := &Dataset{Packets: model.AllIP, Flow: selection.Flow, Notes: files.notes}
	if err := d.selectFeatures(files, input.Labels, selection); err != nil {
		return nil, err
	}
	if selection.Fallback && d.Flow != nil && len(files.captures) > 0 {
		d.FirstPackets = &Dataset{Packets: d.Packets}
		if err := d.FirstPackets.selectFeatures(files, nil, Selection{Features: UsualPacketFeatures}); err != nil {
			return nil, err
		}
	}
	return d, d.read(files, input, make([]model.Task, len(input.Labels)))
}

// ReadFor reads the rows that a model sees in an input, with its own features and
// scales. The input's labels, if any, belong to the model's tasks in order, and
// labels that the model lacks become further classes.
func ReadFor(m *model.Model, input Input) (*Dataset, error) {
	files, err := findInputs(input.Paths)
	if err != nil {
		return nil, err
	}
	if len(input.Labels) > len(m.Tasks) {
		return nil, fmt.Errorf("%d labels are named, but the model has %d tasks", len(input.Labels), len(m.Tasks))
	}
	d := &Dataset{Features: slices.Clone(m.Features), Packets: m.Packets, Flow: m.Flow, Notes: files.notes}
	if d.hasFallback = m.Fallback != nil; d.hasFallback && len(files.captures) > 0 {
		d.FirstPackets = &Dataset{Features: d.Features, Packets: d.Packets}
	}
	return d, d.read(files, input, m.Tasks)
}

func (d *Dataset) read(files inputs, input Input, tasks []model.Task) error {
	var labellers []*labeller
	for i, name := range input.Labels {
		labellers = append(labellers, newLabeller(model.Task{Name: tidy(name), Classes: tasks[i].Classes}))
	}
	if len(files.captures) == 0 && input.FlowLabels != "" {
		return errors.New("--flow-labels is for captures; a table has its labels in a column")
	}
	d.makeColumns(len(labellers))
	if err := d.readTables(files.tables, input, labellers); err != nil {
		return err
	}
	if files.nested != "" && input.FlowLabels == "" && slices.Contains(input.Labels, ByFolder) {
		d.note("a capture's class is the folder right above it, so that of %s is %q", files.nested, filepath.Base(filepath.Dir(files.nested)))
	}
	if err := d.readCaptures(files.captures, input, labellers); err != nil {
		return err
	}
	for _, l := range labellers {
		l.finish(d)
	}
	return nil
}

// featureNames lists the features that a selection asks for, by name or by default.
func (d *Dataset) featureNames(files inputs, labels []string, selection Selection) ([]string, error) {
	names := selection.Features
	switch {
	case len(names) > 0:
	case len(files.captures) == 0:
		return d.numberColumns(files.tables[0], labels, selection.Without)
	case d.Flow != nil:
		names = UsualFlowFeatures
	default:
		names = UsualPacketFeatures
	}
	return without(names, selection.Without)
}

// without refuses an unwanted name that is not there, which is likely misspelt.
func without(names, unwanted []string) ([]string, error) {
	for _, name := range unwanted {
		if !hasName(names, name) {
			return nil, fmt.Errorf("--without names %q, which is not a feature: %s", name, Suggest(name, names))
		}
	}
	kept := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return hasName(unwanted, name) })
	if len(kept) == 0 {
		return nil, errors.New("--without leaves no feature")
	}
	return kept, nil
}

func (d *Dataset) selectFeatures(files inputs, labels []string, selection Selection) error {
	names, err := d.featureNames(files, labels, selection)
	if err != nil {
		return err
	}
	if len(names) > model.MaxFeatures {
		return fmt.Errorf("%d features are more than the %d that a model can have: choose some with --features", len(names), model.MaxFeatures)
	}
	taken := slices.Clone(labels)
	for _, name := range names {
		name = tidy(name)
		if hasName(taken, name) {
			return fmt.Errorf("%q is named twice among the features and labels", name)
		}
		taken = append(taken, name)
		feature, err := d.selectFeature(name, selection.Mapping, len(files.captures) > 0)
		if err != nil {
			return err
		}
		d.Features = append(d.Features, feature)
	}
	if err := selection.Mapping.Check(names); err != nil || d.Flow == nil {
		return err
	}
	return d.Flow.Check(d.Features)
}

func (d *Dataset) selectFeature(name string, mapping Mapping, captures bool) (model.Feature, error) {
	feature, err := mapping.Feature(name, d.Flow != nil)
	if err == nil && captures && feature.Carried() {
		// A capture has nothing but what a switch measures.
		feature, err = Mapping{name: name}.Feature(name, d.Flow != nil)
	}
	if err == nil && d.Flow != nil && feature.Header != "" {
		// A flow's verdict must not change from packet to packet.
		first := model.Statistic{Of: model.Quantity(feature.Header), Take: model.At, Packet: 1}
		if captures {
			name = first.String()
		}
		feature = model.Feature{Name: name, Bits: first.Bits(), Flow: &first}
	}
	return feature, err
}
