package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"coppice/train/neural"
)

type trainCascadeCommand struct {
	seriesFlags `embed:""`
	Early       int     `default:"3" placeholder:"N" help:"Packets that the early verdict reads (default: ${default})."`
	Confidence  float64 `xor:"threshold" placeholder:"P" help:"Calibrated confidence from which an early verdict is final (default: 0.9)."`
	Precision   float64 `xor:"threshold" placeholder:"P" help:"Choose the lowest confidence at which this share of early verdicts is right."`
}

func (trainCascadeCommand) Help() string {
	return seriesHelp + "\n\nExample:\n\n  coppice train cascade captures/ --early 3 --packets 5 --precision 0.98 -o model.json"
}

func (c *trainCascadeCommand) Run(ctx context.Context, con console) error {
	data, problem, err := c.readSeries(ctx, con, c.Early)
	if err != nil {
		return err
	}
	result, err := neural.Cascade(ctx, problem, c.options(), neural.CascadeOptions{Early: c.Early, Confidence: c.Confidence, Precision: c.Precision})
	if err != nil {
		return trainingError(err)
	}
	if c.Precision > 0 && result.Network.Cascade.Threshold == 1 {
		con.remark("warning", fmt.Sprintf("no confidence under 1 gives a precision of %v, so flows wait for the late verdict", c.Precision))
	}
	m := data.NewModel()
	m.Network = result.Network
	return c.save(ctx, con, data, m, describeCascade(neural.JudgeCascade(m.Network, problem.HeldOut)))
}

// describeCascade draws the reliability diagram, and lists what each threshold trades.
func describeCascade(r *neural.CascadeReport) string {
	const barWidth = 20
	if r == nil {
		return ""
	}
	return columns(func(table *tabwriter.Writer) {
		fmt.Fprintf(table, "Calibration error of the early verdict: %.4f before calibration, %.4f after\n", r.Raw.Error, r.Calibrated.Error)
		fmt.Fprintln(table, "confidence\tflows\tmean\taccuracy\t# accuracy, | confidence")
		for i, bin := range r.Calibrated.Bins {
			if bin.Flows > 0 {
				bar := []byte(fmt.Sprintf("%-*s", barWidth+1, strings.Repeat("#", int(bin.Accuracy*barWidth+0.5))))
				bar[int(bin.Confidence*barWidth+0.5)] = '|'
				fmt.Fprintf(table, "%.1f-%.1f\t%d\t%.4f\t%.4f\t%s\n", float64(i)/10, float64(i+1)/10, bin.Flows, bin.Confidence, bin.Accuracy, strings.TrimRight(string(bar), " "))
			}
		}
		fmt.Fprintf(table, "Waiting for the late verdict gives F1 %.4f.\nthreshold\tdecided early\ttheir accuracy\taccuracy\tF1\n", r.LateF1)
		row := func(t neural.TradeOff, note string) {
			fmt.Fprintf(table, "%.2f%s\t%.1f%%\t%.4f\t%.4f\t%.4f\n", t.Threshold, note, 100*t.EarlyShare, t.EarlyAccuracy, t.Accuracy, t.F1)
		}
		for _, t := range r.Thresholds {
			row(t, "")
		}
		row(r.Chosen, " (the model's)")
		fmt.Fprintln(table)
	})
}
