package traffic

import (
	"math"
	"math/rand/v2"
	"slices"

	"coppice/model"
)

// Missing is the label of a row whose class is not known.
const Missing = -1

// Dataset holds rows of features, as the integers that a switch sees, and their labels.
type Dataset struct {
	Features []model.Feature
	// Columns holds each feature's value in each row. Feature.Decode gives back a real value.
	Columns [][]uint32
	Tasks   []model.Task
	// Labels holds each task's class in each row, or Missing.
	Labels [][]int16
	// Files and Groups number each row's capture and flow, from 0. Both are nil for tables,
	// and Files for a mix of tables and captures.
	Files, Groups []int32
	// Ranges holds each feature's least and greatest finite value in tables, before scaling. It is nil for captures.
	Ranges [][2]float64

	Packets model.Packets
	// Flow is set if the features are statistics of flows.
	Flow *model.Flow
	// Flows describes each row's flow, if the rows are flows of captures.
	Flows []FlowRecord
	// ShortFlows counts the flows that ended before they could be judged, and so have no row.
	ShortFlows int
	// FirstPackets has a row for each measured packet of every flow, short or not,
	// if a fallback tree needs them. Deciding lists its rows that complete a flow's statistics.
	FirstPackets *Dataset
	Deciding     []int32

	// Notes tells the user what was left out or filled in.
	Notes []string

	// hasFallback says that the header features serve only a fallback tree, so a table of flows may lack them.
	hasFallback bool
}

// Len is the number of rows.
func (d *Dataset) Len() int { return len(d.Columns[0]) }

// Row appends a row's values to buffer[:0].
func (d *Dataset) Row(index int, buffer []uint32) []uint32 {
	buffer = buffer[:0]
	for _, column := range d.Columns {
		buffer = append(buffer, column[index])
	}
	return buffer
}

// NewModel returns a model of the data's features, tasks and baseline, for a trainer to complete.
func (d *Dataset) NewModel() *model.Model {
	return &model.Model{
		Packets: d.Packets, Features: slices.Clone(d.Features), Tasks: slices.Clone(d.Tasks), Flow: d.Flow,
		Baseline: model.NewBaseline(d.Features, d.complete().Columns),
	}
}

// complete leaves out the flows that ended between an early verdict and their last measured packet.
func (d *Dataset) complete() *Dataset {
	if d.Flows == nil || d.Flow.Early == 0 {
		return d
	}
	var rows []int32
	for row, flow := range d.Flows {
		if flow.Packets >= int64(d.Flow.Packets) {
			rows = append(rows, int32(row))
		}
	}
	return d.Subset(rows)
}

// Subset copies the given rows.
func (d *Dataset) Subset(rows []int32) *Dataset {
	subset := *d
	subset.Columns, subset.Labels = nil, nil
	for _, column := range d.Columns {
		subset.Columns = append(subset.Columns, pick(column, rows))
	}
	for _, labels := range d.Labels {
		subset.Labels = append(subset.Labels, pick(labels, rows))
	}
	subset.Files, subset.Groups, subset.Flows = pick(d.Files, rows), pick(d.Groups, rows), pick(d.Flows, rows)
	return &subset
}

func pick[T any](values []T, rows []int32) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}

// Split holds out about a share of each class of the first task, and returns the
// rows of both parts in their order. It never divides a flow, nor a capture if
// every class has enough captures. Every class keeps rows for training.
func (d *Dataset) Split(share float64, seed uint64) (training, heldOut []int32) {
	held := d.holdOut(share, seed)
	training = make([]int32, 0, d.Len())
	for row := range d.Len() {
		if held(row) {
			heldOut = append(heldOut, int32(row))
		} else {
			training = append(training, int32(row))
		}
	}
	return training, heldOut
}

// SplitUnit names what Split keeps together.
func (d *Dataset) SplitUnit() string {
	switch {
	case d.splitsByFile():
		return "file"
	case d.Groups != nil:
		return "flow"
	}
	return "row"
}

// enoughFiles is the fewest captures of a class from which one can be spared.
const enoughFiles = 3

func (d *Dataset) splitsByFile() bool {
	if d.Files == nil {
		return false
	}
	for _, files := range d.groupsByClass(d.Files)[1:] {
		if len(files) > 0 && len(files) < enoughFiles {
			return false
		}
	}
	return true
}

func (d *Dataset) holdOut(share float64, seed uint64) func(row int) bool {
	if share == 0 {
		return func(int) bool { return false }
	}
	groups := d.Groups
	if d.splitsByFile() {
		groups = d.Files
	}
	random := rand.New(rand.NewPCG(seed, 0))
	held := make([]bool, groupCount(groups, d.Len()))
	kept := make([]bool, len(held))
	for _, members := range d.groupsByClass(groups) {
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		// A group of several classes may have been placed for an earlier one.
		wanted := min(int(math.Round(share*float64(len(members)))), len(members)-1)
		for _, group := range members {
			if held[group] {
				wanted--
			}
		}
		for _, group := range members {
			if wanted > 0 && !held[group] && !kept[group] {
				held[group] = true
				wanted--
			}
			kept[group] = !held[group]
		}
		if len(members) > 0 && !slices.ContainsFunc(members, func(group int32) bool { return kept[group] }) {
			held[members[0]], kept[members[0]] = false, true
		}
	}
	return func(row int) bool { return held[groupOf(groups, row)] }
}

// groupsByClass lists the groups that have rows with no label, and then those of each class.
func (d *Dataset) groupsByClass(groups []int32) [][]int32 {
	members := make([][]int32, 1+len(d.Tasks[0].Classes))
	for row, class := range d.Labels[0] {
		list, group := members[class+1], groupOf(groups, row)
		if len(list) == 0 || list[len(list)-1] != group {
			members[class+1] = append(list, group)
		}
	}
	for class, list := range members {
		slices.Sort(list)
		members[class] = slices.Compact(list)
	}
	return members
}

func groupOf(groups []int32, row int) int32 {
	if groups == nil {
		return int32(row)
	}
	return groups[row]
}

func groupCount(groups []int32, rows int) int {
	if len(groups) == 0 {
		return rows
	}
	return int(slices.Max(groups)) + 1
}
