package neural

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"coppice/model"
	"coppice/traffic"
)

// element splits a name such as len_3 into its series and its packet, which is 0 for any other name.
func element(name string) (series string, packet int) {
	cut := strings.LastIndexAny(name, "_ ")
	packet, err := strconv.Atoi(name[cut+1:])
	if cut < 0 || err != nil || packet < 1 {
		return name, 0
	}
	return name[:cut], packet
}

// LastPacket is the highest packet that names such as len_3 speak of, or 0.
func LastPacket(names []string) (last int) {
	for _, name := range names {
		_, packet := element(name)
		last = max(last, packet)
	}
	return last
}

// SeriesNames spells out each series over so many packets. Names that have a packet stay as they are.
func SeriesNames(names []string, packets int) (all []string) {
	for _, name := range names {
		if _, packet := element(name); packet > 0 {
			all = append(all, name)
			continue
		}
		for packet := range packets {
			all = append(all, fmt.Sprint(strings.TrimSpace(name), "_", packet+1))
		}
	}
	return all
}

// KeepSeries leaves the data with the first packets of its series, packet after
// packet as a convolution reads them, and returns the number of series.
func KeepSeries(data *traffic.Dataset, packets int) (channels int, err error) {
	type place struct {
		series string
		packet int
	}
	var names []string
	index := map[place]int{}
	for i, feature := range data.Features {
		if series, packet := element(feature.Name); packet > 0 {
			index[place{traffic.NameKey(series), packet}] = i
			if !slices.ContainsFunc(names, func(name string) bool { return traffic.NameKey(name) == traffic.NameKey(series) }) {
				names = append(names, series)
			}
		}
	}
	if len(names) == 0 {
		return 0, errors.New("the data has no series: a convolution reads columns named like len_1, len_2, len_3")
	}
	var features []model.Feature
	var columns [][]uint32
	for packet := 1; packet <= packets; packet++ {
		for _, series := range names {
			i, found := index[place{traffic.NameKey(series), packet}]
			if !found {
				return 0, fmt.Errorf("the series %q has no packet %d: choose series with --features, and their length with --packets", series, packet)
			}
			features, columns = append(features, data.Features[i]), append(columns, data.Columns[i])
		}
	}
	data.Features, data.Columns = features, columns
	return len(names), nil
}

// wholeLabels is the first task's labels, less those of flows that ended before their last measured packet.
func wholeLabels(data *traffic.Dataset) []int16 {
	labels := slices.Clone(data.Labels[0])
	for row, flow := range data.Flows {
		if flow.Packets < int64(data.Flow.Packets) {
			labels[row] = traffic.Missing
		}
	}
	return labels
}

// wholeFlows is the data with wholeLabels.
func wholeFlows(data *traffic.Dataset) *traffic.Dataset {
	whole := *data
	whole.Labels = [][]int16{wholeLabels(data)}
	return &whole
}
