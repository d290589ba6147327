package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/google/renameio/v2"

	"coppice/agent/drift"
	"coppice/internal/usertext"
	"coppice/traffic"
	"coppice/transport/fleet"
)

type samplesCommand struct {
	Output      string        `short:"o" placeholder:"FILE" help:"File to write (default: standard output)."`
	Force       bool          `help:"Replace the file if it exists, with any labels in it."`
	Wait        time.Duration `placeholder:"DURATION" help:"If there are no samples yet, wait this long for some. They come up to a minute after their alarm."`
	reportFlags `embed:""`
}

func (samplesCommand) Help() string {
	return `Writes a row per sample: the model's features, an empty label to fill in, the switch's own
verdict, and where and when it was taken. Train on the result together with the old data,
with the flags that trained the model before.

Example:

  coppice samples --since 1h -o new.csv
  coppice train tree captures new.csv -o model.json`
}

// batch is one switch's samples after one alarm.
type batch struct {
	source string
	drift.Samples
}

func (c *samplesCommand) Run(ctx context.Context, con console) error {
	if _, err := os.Stat(c.Output); err == nil && !c.Force {
		return misuse{fmt.Errorf("%s exists, and may hold labels; name another file, or add --force", c.Output)}
	}
	batches, err := c.fetch(ctx, con)
	if err != nil {
		return err
	}
	if len(batches) == 0 {
		return fmt.Errorf("no samples were reported in the last %v; a switch takes them after a drift alarm, see coppice drift", c.Since)
	}
	all, features := len(batches), batches[len(batches)-1].Features
	batches = slices.DeleteFunc(batches, func(b batch) bool { return !slices.Equal(b.Features, features) })
	if left := all - len(batches); left > 0 {
		con.remark("note", fmt.Sprintf("left out %d batches whose features differ from the newest one's; choose with --switch or --since", left))
	}
	var table bytes.Buffer
	rows, err := writeSamples(&table, batches)
	if err != nil {
		return err
	}
	if c.Output == "" {
		_, err = table.WriteTo(con.out)
		return err
	}
	// Samples describe real traffic, so only their owner may read them.
	if err := renameio.WriteFile(c.Output, table.Bytes(), 0o600); err != nil {
		return err
	}
	con.remark("wrote", fmt.Sprintf("%d samples to %s", rows, c.Output))
	return nil
}

var errEnough = errors.New("no need to wait longer")

func (c *samplesCommand) fetch(ctx context.Context, con console) (batches []batch, err error) {
	operator, err := c.connect(con)
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	query := c.query(fleet.Samples)
	if c.Wait > 0 {
		waiting, stop := context.WithTimeout(ctx, c.Wait)
		defer stop()
		following := query
		following.Follow = true
		err := operator.Reports(waiting, following, func(fleet.Report) error { return errEnough })
		if !errors.Is(err, errEnough) && waiting.Err() == nil {
			return nil, err
		}
	}
	err = operator.Reports(ctx, query, func(stored fleet.Report) error {
		if samples, err := drift.DecodeSamples(stored.Payload); err != nil {
			con.remark("skipped", fmt.Sprintf("samples from %s: %v", stored.Switch, err))
		} else {
			batches = append(batches, batch{stored.Switch, samples})
		}
		return nil
	})
	return batches, err
}

func writeSamples(out io.Writer, batches []batch) (rows int, err error) {
	newest := batches[len(batches)-1]
	columns := []string{cmp.Or(newest.Label, "label"), traffic.PredictedColumn, "switch", traffic.SampledAtColumn}
	keyed := slices.ContainsFunc(batches, func(b batch) bool { return len(b.Rows) > 0 && b.Rows[0].Key != nil })
	if keyed {
		columns = append(columns, "flow_source", "flow_destination", "flow_protocol")
	}
	header := distinctColumns(newest.Features, columns)
	table := csv.NewWriter(out)
	_ = table.Write(header) // Error reports any failure
	for _, b := range batches {
		for _, row := range b.Rows {
			record := make([]string, 0, len(header))
			for _, value := range row.Values {
				record = append(record, strconv.FormatFloat(value, 'f', -1, 64))
			}
			record = append(record, "", usertext.Cell(row.Class), usertext.Cell(b.source), row.Time.Format(time.RFC3339Nano))
			if key := row.Key; keyed && key != nil {
				record = append(record, usertext.Cell(key.Source.String()), usertext.Cell(key.Destination.String()), fmt.Sprint(key.Protocol))
			}
			_ = table.Write(record[:len(header)])
		}
		rows += len(b.Rows)
	}
	table.Flush()
	return rows, table.Error()
}

// distinctColumns renames any further column that a reader could not tell from an earlier one.
func distinctColumns(features, further []string) []string {
	header := slices.Clone(features)
	for _, name := range further {
		for slices.ContainsFunc(header, func(earlier string) bool { return traffic.NameKey(earlier) == traffic.NameKey(name) }) {
			name = "sample_" + name
		}
		header = append(header, name)
	}
	for i, name := range header {
		header[i] = usertext.Cell(name)
	}
	return header
}
