package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"coppice/model"
	"coppice/traffic/packet"
)

// captureReader turns captures into rows: of packets or, for a flow model, of flows.
type captureReader struct {
	data      *Dataset
	input     Input
	labellers []*labeller
	rules     *flowLabels
	// packets receives the rows of packets: the data itself, its FirstPackets, or nil.
	packets *Dataset
	sources []int
	// mixed is set if the rows of tables came first.
	mixed bool

	file       int32
	fileLabels []int16
	groups     int32
	skipped    int
}

func (d *Dataset) readCaptures(paths []string, input Input, labellers []*labeller) (err error) {
	if len(paths) == 0 {
		return nil
	}
	r := captureReader{data: d, input: input, labellers: labellers, packets: d, mixed: d.Len() > 0}
	for ; int(r.groups) < d.Len(); r.groups++ {
		d.Groups = append(d.Groups, r.groups) // a table's row stands alone
	}
	for _, feature := range d.Features {
		if feature.Carried() {
			return fmt.Errorf("feature %q is carried, so no capture has it: give a table, or tie it to what a switch measures with --map", feature.Name)
		}
		if source := sourceOf(feature); source == model.IngressPort || source == model.QueueDepth {
			d.note("a capture has no %s, so it is 0 in every row", source)
		}
	}
	if r.rules, err = readFlowLabels(input.FlowLabels, labellers); err != nil {
		return err
	}
	if d.Flow != nil {
		r.packets = d.FirstPackets
	}
	if d.FirstPackets != nil {
		d.FirstPackets.makeColumns(len(labellers))
	}
	if r.packets != nil {
		for _, feature := range r.packets.Features {
			r.sources = append(r.sources, feature.Header.Index())
		}
	}
	for i, path := range paths {
		r.file = int32(i)
		if err := r.readFile(path); err != nil {
			return err
		}
	}
	if r.mixed {
		d.Files, d.Flows, d.Ranges = nil, nil, nil
	}
	return r.report()
}

func (d *Dataset) makeColumns(tasks int) {
	d.Columns, d.Labels = make([][]uint32, len(d.Features)), make([][]int16, tasks)
}

func (r *captureReader) report() error {
	d := r.data
	if r.skipped > 0 {
		d.note("left out %d packets that are cut short or that the model is not for", r.skipped)
	}
	switch {
	case d.Len() == 0 && d.ShortFlows > 0:
		return fmt.Errorf("none of the %d flows has %d packets", d.ShortFlows, d.Flow.Earliest())
	case d.Len() == 0:
		return errors.New("the captures hold no IP packet that the model is for")
	case d.ShortFlows > 0:
		d.note("%d of %d flows end before packet %d, and have no row", d.ShortFlows, d.ShortFlows+d.Len(), d.Flow.Earliest())
	}
	return nil
}

func (r *captureReader) readFile(path string) error {
	if err := r.labelFile(path); err != nil {
		return err
	}
	if r.data.Flow != nil {
		return r.readFlows(path)
	}
	groups := map[FlowKey]int32{}
	return r.eachPacket(path, func(v *packet.Values, at time.Time) error {
		key := KeyOf(v)
		group, seen := groups[key.undirected()]
		if !seen {
			group, groups[key.undirected()] = r.groups, r.groups
			r.groups++
		}
		r.addPacket(v)
		return r.addLabels(r.packets, group, key, at)
	})
}

func (r *captureReader) readFlows(path string) error {
	d := r.data
	meter := NewMeter(d.Flow, d.Features)
	var flows []*Flow
	err := r.eachPacket(path, func(v *packet.Values, at time.Time) error {
		flow := meter.Add(v, at)
		if flow.Packets == 1 {
			flows = append(flows, flow)
		}
		if r.packets == nil || flow.Packets > int64(d.Flow.Packets) {
			return nil
		}
		if flow.Packets == int64(d.Flow.Packets) {
			d.Deciding = append(d.Deciding, int32(r.packets.Len()))
		}
		r.addPacket(v)
		return r.addLabels(r.packets, r.groups+int32(flow.Number), flow.Key, flow.Start)
	})
	if err != nil {
		return err
	}
	var row []uint32
	for _, flow := range flows {
		if flow.Packets < int64(d.Flow.Earliest()) {
			d.ShortFlows++
			continue
		}
		row = meter.Row(flow, row)
		for i, value := range row {
			d.Columns[i] = append(d.Columns[i], value)
		}
		d.Flows = append(d.Flows, flow.FlowRecord)
		if err := r.addLabels(d, r.groups+int32(flow.Number), flow.Key, flow.Start); err != nil {
			return err
		}
	}
	r.groups += int32(len(flows))
	return nil
}

func (r *captureReader) eachPacket(path string, visit func(v *packet.Values, at time.Time) error) error {
	var parsed packet.Packet
	for p, err := range Packets(path) {
		if errors.Is(err, ErrCutOff) {
			r.data.note("%v; the packets before it are used", err)
			break
		}
		if err = cmp.Or(err, r.input.stopped()); err != nil {
			return err
		}
		if parsed.Parse(p.Frame); !parsed.SelectedBy(r.data.Packets) {
			r.skipped++
			continue
		}
		parsed.Values[packet.Time] = p.Ticks()
		if err := visit(&parsed.Values, p.Time); err != nil {
			return err
		}
	}
	return nil
}

// push doubles a full slice. The smaller steps of append spend half of the reading time on copies.
func push[T any](values []T, value T) []T {
	if len(values) == cap(values) {
		values = slices.Grow(values, len(values))
	}
	return append(values, value)
}

func (r *captureReader) addPacket(v *packet.Values) {
	for i, source := range r.sources {
		value := uint32(0)
		if source >= 0 {
			value = v[source]
		}
		r.packets.Columns[i] = push(r.packets.Columns[i], value)
	}
}

func (r *captureReader) addLabels(d *Dataset, group int32, key FlowKey, at time.Time) (err error) {
	d.Files, d.Groups = push(d.Files, r.file), push(d.Groups, group)
	classes := r.fileLabels
	if r.rules != nil {
		if classes, err = r.rules.classesOf(key, at); err != nil {
			return err
		}
	}
	for task, class := range classes {
		d.Labels[task] = push(d.Labels[task], class)
	}
	return nil
}

// labelFile takes the labels of a capture from its path, unless a table has them.
func (r *captureReader) labelFile(path string) error {
	if r.rules != nil {
		return nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	r.fileLabels = nil
	for _, l := range r.labellers {
		name := filepath.Base(filepath.Dir(path))
		switch by := NameKey(l.task); {
		case by == ByFile:
			name = filepath.Base(path)
			for slices.Contains([]string{".gz", ".pcap", ".pcapng", ".cap"}, strings.ToLower(filepath.Ext(name))) {
				name = strings.TrimSuffix(name, filepath.Ext(name))
			}
		case by != ByFolder && (!r.mixed || len(r.labellers) > 1):
			return fmt.Errorf("a capture has no column %q: use --label %s or --label %s, or name a table with --flow-labels", l.task, ByFolder, ByFile)
		}
		class, err := l.classOf(name)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		r.fileLabels = append(r.fileLabels, class)
	}
	return nil
}
