package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"coppice/internal/usertext"
	"coppice/model"
	"coppice/search"
	"coppice/simulator/replay"
)

type replayCommand struct {
	Model       string `arg:"" help:"Coppice model, or Dryad tree."`
	Input       string `arg:"" help:"Capture (pcap or pcapng) or table (CSV or TSV), gzip or not."`
	budgetFlags `embed:""`
	deviceFlags `embed:""`
}

func (replayCommand) Help() string {
	return `Fits the model to the budget, installs it, and prints each packet's or row's class as CSV.
The class is empty for a packet that got no verdict.

Examples:

  coppice replay model.json traffic.pcap --stages 5 > classes.csv
  coppice replay model.json flows.csv --device 127.0.0.1:9559`
}

func (c *replayCommand) Run(ctx context.Context, con console) (err error) {
	m, err := model.Load(c.Model)
	if err != nil {
		return err
	}
	input, err := replay.Open(m, c.Input)
	if err != nil {
		return err
	}
	result, err := search.Run(ctx, c.request(input.Model))
	if err != nil {
		return err
	}
	plan := result.Best
	target, err := c.start(ctx, con, plan, c.Chip)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()

	verdicts := newVerdictWriter(con.out, plan.Model.Tasks)
	if err := errors.Join(target.Run(ctx, input, verdicts.write), verdicts.out.Flush()); err != nil {
		return err
	}
	if verdicts.classified == 0 && input.Table == nil && slices.ContainsFunc(m.Features, model.Feature.Carried) {
		input.Notes = append(input.Notes, "the model has carried features, and no packet has a feature header for it; replay a table of them instead")
	}
	if simulated, ok := target.(*replay.Simulated); ok && simulated.NoSlot() > 0 {
		input.Notes = append(input.Notes, fmt.Sprintf("%d packets found their flow's slot taken", simulated.NoSlot()))
	}
	con.remark("note", input.Notes...)
	_, err = fmt.Fprintf(con.log, "classified %d of %d (encoding %s, stages %d, rounds %d, entries %d)\n",
		verdicts.classified, verdicts.rows, plan.Encoding, plan.Stages, plan.Rounds, plan.Summary.Entries)
	return err
}

// verdictWriter writes a CSV row per packet. It quotes each class once, since rows come by the million.
type verdictWriter struct {
	out *bufio.Writer
	// cells holds, per task, a comma and the cell of each class plus one.
	cells            [][][]byte
	rows, classified int64
}

func newVerdictWriter(out io.Writer, tasks []model.Task) *verdictWriter {
	w := &verdictWriter{out: bufio.NewWriterSize(out, 1<<16)}
	header := []byte("index,class")
	for i, task := range tasks {
		if i > 0 {
			header = append(header, laterCell(cmp.Or(task.Name, fmt.Sprint("class_", i)))...)
		}
		cells := [][]byte{laterCell("")}
		for number, name := range task.Classes {
			cells = append(cells, laterCell(cmp.Or(name, strconv.Itoa(number))))
		}
		w.cells = append(w.cells, cells)
	}
	_, _ = w.out.Write(append(header, '\n')) // Flush reports any error
	return w
}

func laterCell(text string) []byte {
	var line bytes.Buffer
	_ = csv.NewWriter(&line).WriteAll([][]string{{"", usertext.Cell(text)}}) // a buffer takes any bytes
	return line.Bytes()[:line.Len()-1]
}

func (w *verdictWriter) write(echo []uint32) error {
	line := strconv.AppendInt(w.out.AvailableBuffer(), w.rows, 10)
	for task, cells := range w.cells {
		if int64(echo[task]) >= int64(len(cells)) {
			return fmt.Errorf("packet %d got class %d, which the model lacks", w.rows, echo[task]-1)
		}
		line = append(line, cells[echo[task]]...)
	}
	if w.rows++; echo[0] > 0 {
		w.classified++
	}
	_, err := w.out.Write(append(line, '\n'))
	return err
}
