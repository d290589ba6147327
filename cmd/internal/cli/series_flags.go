package cli

import (
	"cmp"
	"context"
	"slices"

	"coppice/traffic"
	"coppice/train/neural"
)

// seriesFlags are the flags of the networks that slide over a flow's first packets.
type seriesFlags struct {
	networkFlags `embed:""`
	Kernel       int `default:"2" placeholder:"N" help:"Packets that a filter reads (default: ${default})."`
}

const seriesHelp = `--features names series, such as length,gap: for captures any that a switch can
measure, and for a table those whose columns are NAME_1, NAME_2 and so on (default: all).
--packets says how many packets of each are read (default: 5).`

const usualSeriesPackets = 5

var usualSeries = []string{"length", "direction"}

func (f *seriesFlags) options() neural.Options {
	o := f.networkFlags.options()
	o.Kernel = f.Kernel
	return o
}

// readSeries reads data whose features are series. early, if not zero, is the first packet that may get a verdict.
func (f *seriesFlags) readSeries(ctx context.Context, con console, early int) (*traffic.Dataset, neural.Problem, error) {
	f.Packets = cmp.Or(f.Packets, neural.LastPacket(f.Features), usualSeriesPackets)
	selection, err := f.seriesSelection(early)
	if err != nil {
		return nil, neural.Problem{}, err
	}
	data, err := f.read(ctx, con, selection)
	if err != nil {
		return nil, neural.Problem{}, err
	}
	channels, err := neural.KeepSeries(data, f.Packets)
	return data, f.problem(data, channels), err
}

// seriesSelection asks for flows only if a switch can measure the series; a table's others are carried.
func (f *seriesFlags) seriesSelection(early int) (traffic.Selection, error) {
	selection, err := f.selection()
	if err != nil {
		return selection, err
	}
	selection.Flow.Early = early
	if err := selection.Flow.Check(nil); err != nil {
		return selection, misuse{err}
	}
	captures, err := traffic.AreCaptures(f.Data)
	if captures && len(selection.Features) == 0 {
		selection.Features = usualSeries
	}
	selection.Features = neural.SeriesNames(selection.Features, f.Packets)
	carried := func(name string) bool {
		feature, err := f.Map.Feature(name, true)
		return err == nil && feature.Flow == nil
	}
	if !captures && (len(selection.Features) == 0 || slices.ContainsFunc(selection.Features, carried)) {
		selection.Flow = nil
	}
	return selection, err
}
