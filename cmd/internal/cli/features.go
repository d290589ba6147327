package cli

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"coppice/internal/usertext"
	"coppice/model"
	"coppice/traffic"
)

type featuresCommand struct {
	Captures     []string `arg:"" optional:"" help:"Captures, or folders of them. With none, the features are listed."`
	Features     []string `placeholder:"NAME" help:"Features to extract (default: those that training takes)."`
	featureFlags `embed:""`
	labelFlags   `embed:""`
	Keys         bool `help:"With --packets, add each flow's addresses, times and whole size, to label it by."`
}

func (featuresCommand) Help() string {
	return `Examples:

  coppice features
  coppice features trace.pcap --packets 8 --features length_max,fwd_packets,gap_3 > flows.csv`
}

func (c *featuresCommand) Run(ctx context.Context, con console) error {
	if len(c.Captures) == 0 {
		return listFeatures(con.out)
	}
	flow, err := c.flow()
	if err != nil {
		return err
	}
	if c.Keys && flow == nil {
		return misuse{fmt.Errorf("--keys describes flows, so it needs --packets")}
	}
	if captures, err := traffic.AreCaptures(c.Captures); err != nil {
		return err
	} else if !captures {
		return fmt.Errorf("%s is not a pcap or pcapng capture", c.Captures[0])
	}
	input := traffic.Input{Paths: c.Captures, Labels: c.Label, FlowLabels: c.FlowLabels}
	if c.FlowLabels != "" && len(c.Label) == 0 {
		input.Labels = []string{traffic.UsualLabel}
	}
	data, err := traffic.Read(input.Until(ctx), traffic.Selection{Features: c.Features, Mapping: c.Map, Flow: flow})
	if data, err = noted(con, data, err); err != nil {
		return err
	}
	return c.write(csv.NewWriter(con.out), data)
}

// keyColumns can be read back by --flow-labels.
var keyColumns = []string{"src_addr", "dst_addr", "sport", "dport", "proto", "start", "end", "whole_packets", "whole_bytes", "whole_seconds"}

func keyCells(flow traffic.FlowRecord) []string {
	const nanoseconds = "2006-01-02T15:04:05.000000000Z07:00"
	from, to := flow.Key.Source(), flow.Key.Destination()
	return []string{
		from.Addr().String(), to.Addr().String(), fmt.Sprint(from.Port()), fmt.Sprint(to.Port()), fmt.Sprint(flow.Key.Protocol()),
		flow.Start.Format(nanoseconds), flow.End.Format(nanoseconds), fmt.Sprint(flow.Packets), fmt.Sprint(flow.Bytes),
		strconv.FormatFloat(float64(flow.End.Sub(flow.Start))/float64(time.Second), 'f', -1, 64),
	}
}

func (c *featuresCommand) write(out *csv.Writer, data *traffic.Dataset) error {
	var cells []string
	if c.Keys {
		cells = slices.Clone(keyColumns)
	}
	for _, feature := range data.Features {
		cells = append(cells, usertext.Cell(feature.Name))
	}
	labels := make([][]string, len(data.Tasks))
	for i, task := range data.Tasks {
		cells, labels[i] = append(cells, usertext.Cell(task.Name)), []string{""}
		for _, class := range task.Classes {
			labels[i] = append(labels[i], usertext.Cell(class))
		}
	}
	err := out.Write(cells)
	for row := 0; row < data.Len() && err == nil; row++ {
		if cells = cells[:0]; c.Keys {
			cells = keyCells(data.Flows[row])
		}
		for _, column := range data.Columns {
			cells = append(cells, strconv.FormatUint(uint64(column[row]), 10))
		}
		for task, names := range labels {
			cells = append(cells, names[data.Labels[task][row]-traffic.Missing])
		}
		err = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

const statisticsHelp = `
Of a flow's first packets (with --packets N), named [fwd_|bwd_]QUANTITY_AGGREGATE:

  fwd_, bwd_	only the packets in the direction of the first, or against it
  QUANTITY	length (ip_length), gap (ticks of 1,024 ns since the packet before), change (in length),
  	direction (1 if backward), or any field above of up to 16 bits
  AGGREGATE	min, max, sum, mean, or the number of one packet, from 1
  also	packets, duration (gap_sum), length_dev (change_mean),
  	fin_count, syn_count, rst_count, psh_count, ack_count, urg_count
  examples	length_max, bwd_length_mean, fwd_packets, gap_min, length_3, dst_port_1

Any other column of a table is carried to the switch in the feature header.
`

func listFeatures(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "Of each packet:\n\n  name\tbits\tmeaning\n")
	for _, info := range model.Sources {
		fmt.Fprintf(table, "  %s\t%d\t%s\n", info.Source, info.Bits, info.Meaning)
	}
	fmt.Fprint(table, statisticsHelp)
	return table.Flush()
}
