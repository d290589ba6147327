package replay

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/simulator"
	"coppice/traffic"
)

// Input is a capture or a table, opened for a model.
type Input struct {
	// Model is the one to plan for. A table's rows are whole flows already, so for a table its flow features are carried.
	Model *model.Model
	// Table is nil for a capture.
	Table *traffic.Dataset
	// Notes tells the user what was left out or filled in. Reading the packets can add to it.
	Notes []string

	path string
}

// Open reads a table, or prepares to read a capture.
func Open(m *model.Model, path string) (*Input, error) {
	in := &Input{Model: m, path: path}
	if isCapture, err := traffic.IsCapture(path); err != nil || isCapture {
		return in, err
	}
	in.Model = withFlowsCarried(m)
	table, err := traffic.ReadFor(in.Model, traffic.Input{Paths: []string{path}})
	if err != nil {
		return nil, err
	}
	in.Table, in.Notes = table, table.Notes
	return in, nil
}

func withFlowsCarried(m *model.Model) *model.Model {
	if m.Flow == nil {
		return m
	}
	carried := *m
	carried.Flow, carried.Fallback, carried.Features = nil, nil, slices.Clone(m.Features[:flowFeatures(m)])
	if m.Baseline != nil {
		carried.Baseline = &model.Baseline{Histograms: m.Baseline.Histograms[:len(carried.Features)]}
	}
	for i := range carried.Features {
		carried.Features[i].Flow = nil
	}
	return &carried
}

// flowFeatures is how many features come before those of the fallback tree alone, which a table of flows lacks.
func flowFeatures(m *model.Model) int {
	count := len(m.Features)
	if m.Fallback == nil {
		return count
	}
	used := make([]bool, count)
	if m.Tree != nil {
		used = m.Tree.UsedFeatures(count)
	}
	for count > 1 && m.Features[count-1].Header != "" && !used[count-1] {
		count--
	}
	return count
}

// Packets yields a packet for each packet or row of the input, as it arrives on a
// port of a switch that runs a program for Model. An error is the last thing yielded.
func (in *Input) Packets(p *program.Program, port uint32) iter.Seq2[simulator.Input, error] {
	if in.Table != nil {
		return in.rows(NewRowPackets(in.Model, p, port))
	}
	return func(yield func(simulator.Input, error) bool) {
		for captured, err := range traffic.Packets(in.path) {
			if errors.Is(err, traffic.ErrCutOff) {
				in.Notes = append(in.Notes, fmt.Sprintf("%v; the packets before that were sent", err))
				return
			}
			if !yield(simulator.Input{Frame: captured.Frame, Port: port, Time: captured.Ticks()}, err) {
				return
			}
		}
	}
}

func (in *Input) rows(packets *RowPackets) iter.Seq2[simulator.Input, error] {
	return func(yield func(simulator.Input, error) bool) {
		var row []uint32
		impossible := 0
		for i := range in.Table.Len() {
			row = in.Table.Row(i, row)
			built := packets.Packet(row)
			if built.Sources != nil {
				impossible++
			}
			if !yield(built, nil) {
				return
			}
		}
		if impossible > 0 {
			in.Notes = append(in.Notes, fmt.Sprintf("%d rows have header values that no packet for this model has; they went past the parser", impossible))
		}
	}
}
