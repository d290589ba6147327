package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"

	"coppice/internal/usertext"
	"coppice/model"
	"coppice/traffic"
	"coppice/train/neural"
)

// TrainNetworkCommands train the kinds of neural network.
type TrainNetworkCommands struct {
	MLP     trainMLPCommand     `cmd:"" name:"mlp" help:"Train a quantised perceptron, for one task or several."`
	CNN     trainCNNCommand     `cmd:"" name:"cnn" help:"Train a quantised convolution over a flow's first packets."`
	Cascade trainCascadeCommand `cmd:"" help:"Train a convolution that answers early when it is confident."`
	Novelty trainNoveltyCommand `cmd:"" help:"Train an encoder that also flags traffic of no known class."`
}

// networkFlags are the flags of every trainer of networks.
type networkFlags struct {
	trainFlags `embed:""`
	Hidden     []int `placeholder:"N" help:"Neurons in each hidden layer; for a convolution, first its filters (default: mlp 16,8; novelty 16; otherwise 8)."`
	Bits       int   `default:"8" enum:"4,5,6,7,8" help:"Bits of weights and activations, 4 to 8."`
	Epochs     int   `placeholder:"N" help:"Passes through the data (default: 30, or more for few rows)."`
	Narrower   bool  `default:"true" negatable:"" help:"Also store forms with fewer bits and neurons, for switches that the whole network does not fit."`
}

// classifierFlags are the flags of the networks that have a head for each label.
type classifierFlags struct {
	LossWeights []float64 `placeholder:"W" help:"Weight of each label's loss (default: 1)."`
	Quantise    string    `default:"aware" enum:"aware,after" help:"Train aware of quantisation, or round after training: ${enum}."`
}

func (f *networkFlags) options() neural.Options {
	return neural.Options{Hidden: f.Hidden, Bits: f.Bits, Epochs: f.Epochs, WholeOnly: !f.Narrower, Seed: f.Seed}
}

func (f classifierFlags) addTo(o neural.Options) neural.Options {
	o.LossWeights, o.AfterTraining = f.LossWeights, f.Quantise == "after"
	return o
}

// readAll reads data whose every feature is an input.
func (f *networkFlags) readAll(ctx context.Context, con console) (*traffic.Dataset, neural.Problem, error) {
	selection, err := f.selection()
	if err != nil {
		return nil, neural.Problem{}, err
	}
	data, err := f.read(ctx, con, selection)
	if err != nil {
		return nil, neural.Problem{}, err
	}
	return data, f.problem(data, 0), nil
}

func (f *networkFlags) problem(data *traffic.Dataset, channels int) neural.Problem {
	training, heldOut := data.Split(f.HoldOut, f.Seed)
	return neural.Problem{Train: data.Subset(training), HeldOut: data.Subset(heldOut), Channels: channels}
}

// trainingError tells a flag that cannot be met from a failure of the work.
func trainingError(err error) error {
	if errors.Is(err, neural.ErrOptions) {
		return misuse{err}
	}
	return err
}

// save reports on a trained network, with what is particular to its kind in details, and writes the model.
func (f *networkFlags) save(ctx context.Context, con console, data *traffic.Dataset, m *model.Model, details string) error {
	if _, err := fmt.Fprintf(con.out, "%d rows, split by %s\n%s%s", data.Len(), data.SplitUnit(), details, describeForms(m.Network)); err != nil {
		return err
	}
	return f.finish(ctx, con, m, data)
}

func (f *networkFlags) saveClassifier(ctx context.Context, con console, data *traffic.Dataset, result *neural.Result) error {
	m := data.NewModel()
	m.Network = result.Network
	return f.save(ctx, con, data, m, columns(func(table *tabwriter.Writer) {
		fmt.Fprintln(table, "task\theld-out rows\tfloat F1\tquantised F1\tfloat accuracy\tquantised accuracy\tmismatch\tits bound")
		for task, r := range result.Tasks {
			name, rows := usertext.Terminal(m.Tasks[task].Name), 0.0
			for _, actual := range r.Float.Actual {
				rows += actual
			}
			if rows == 0 {
				fmt.Fprintf(table, "%s\t0\t-\t-\t-\t-\t-\t-\n", name)
				continue
			}
			fmt.Fprintf(table, "%s\t%.0f\t%.4f\t%.4f\t%.4f\t%.4f\t%.4f\t%.4f\n", name, rows, r.Float.Score(model.F1), r.Quantised.Score(model.F1),
				r.Float.Score(model.Accuracy), r.Quantised.Score(model.Accuracy), r.Mismatch, r.Bound)
		}
	}))
}

// columns returns what write writes, with its tabs aligned.
func columns(write func(table *tabwriter.Writer)) string {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	write(table)
	_ = table.Flush() // a buffer takes any bytes
	return text.String()
}

func describeForms(n *model.Network) string {
	if n.Quality == nil {
		return fmt.Sprintf("Network: %s; no held-out row has a label to score it by\n", n.Describe())
	}
	return columns(func(table *tabwriter.Writer) {
		scoredOn := "held-out"
		if n.Unlabelled {
			scoredOn = "against the float network,"
		}
		fmt.Fprintf(table, "form\t%s F1\taccuracy\n", scoredOn)
		for _, form := range n.Forms() {
			fmt.Fprintf(table, "%s\t%.4f\t%.4f\n", form.Describe(), form.Quality[model.F1], form.Quality[model.Accuracy])
		}
	})
}
