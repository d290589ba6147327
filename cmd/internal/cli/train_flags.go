package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"coppice/model"
	"coppice/traffic"
	"coppice/train/cart"
)

// trainFlags are the flags of every trainer.
type trainFlags struct {
	Data         []string `arg:"" help:"Tables (CSV, TSV) or captures (pcap, pcapng), gzipped or not, or folders of them."`
	Output       string   `short:"o" required:"" placeholder:"MODEL" help:"Model file to write; a name that ends in .gz is gzipped."`
	labelFlags   `embed:""`
	Features     []string `placeholder:"NAME" help:"Features to train on (default: every column of numbers, or the usual ones of captures)."`
	Without      []string `placeholder:"NAME" help:"Features to leave out of those."`
	featureFlags `embed:""`
	Fallback     bool     `default:"true" negatable:"" help:"With --packets and captures, add a per-packet tree for flows with no verdict yet."`
	HoldOut      float64  `default:"0.2" placeholder:"SHARE" help:"Share of the data kept from training, to prune and score by (default: ${default})."`
	Seed         uint64   `placeholder:"N" help:"Seed of the split and of training."`
	Baseline     []string `placeholder:"DATA" help:"Data like the traffic to come, against which drift is measured; it needs no labels (default: tables from coppice samples among the data, or else all of it)."`
	Name         string   `help:"Name of the model, shown in a fleet's status."`
}

// selection is what the flags ask for. A trainer may change it before it reads.
func (f *trainFlags) selection() (traffic.Selection, error) {
	flow, err := f.flow()
	return traffic.Selection{Features: f.Features, Without: f.Without, Mapping: f.Map, Flow: flow, Fallback: f.Fallback}, err
}

// read reads the data, and tells of what was left out and of features that may give the label away.
func (f *trainFlags) read(ctx context.Context, con console, selection traffic.Selection) (*traffic.Dataset, error) {
	if !(f.HoldOut >= 0 && f.HoldOut < 1) {
		return nil, misuse{errors.New("--hold-out is a share from 0 up to 1, such as 0.2")}
	}
	if err := checkOutput(f.Output, slices.Concat([]string{f.FlowLabels}, f.Data, f.Baseline)...); err != nil {
		return nil, err
	}
	for _, path := range f.Baseline {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("--baseline: %w", err) // now, and not after the training
		}
	}
	samples, sampleLabel := traffic.SampleTables(f.Data)
	input, err := f.input(f.Data, []string{cmp.Or(sampleLabel, traffic.UsualLabel)})
	if err != nil {
		return nil, err
	}
	data, err := traffic.Read(input.Until(ctx), selection)
	if data, err = noted(con, data, err); err != nil {
		return nil, err
	}
	if input.Paths = samples; len(f.Baseline) == 0 && len(samples) > 0 {
		if err := checkLabelled(input.Until(ctx), selection); err != nil {
			return nil, err
		}
		f.Baseline = samples
	}
	for _, task := range data.Tasks {
		if len(task.Classes) < 2 && task.Name == traffic.ByFolder && data.Files != nil {
			return nil, fmt.Errorf("all captures are in the folder %q: give each class a folder, or use --label file or --flow-labels", task.Classes)
		}
		if len(task.Classes) < 2 {
			return nil, fmt.Errorf("the label %q has the classes %q, and training needs two or more", task.Name, task.Classes)
		}
	}
	con.remark("warning", loneClasses(data)...)
	con.remark("warning", cart.Leaks(ctx, data)...)
	return data, nil
}

// loneClasses warns of each class of one row, which is more often a slip of the keys than a class.
func loneClasses(data *traffic.Dataset) (warnings []string) {
	for i, task := range data.Tasks {
		rows := make([]int, len(task.Classes))
		for _, class := range data.Labels[i] {
			if class != traffic.Missing {
				rows[class]++
			}
		}
		for class, name := range task.Classes {
			if rows[class] <= 1 {
				warnings = append(warnings, fmt.Sprintf("class %.40q has %d rows, too few to learn from", name, rows[class]))
			}
		}
	}
	return warnings
}

// finish adds the fallback tree and the baseline, saves the model and says what it reads.
func (f *trainFlags) finish(ctx context.Context, con console, m *model.Model, data *traffic.Dataset) error {
	if data.FirstPackets != nil {
		if err := cart.AddFallback(ctx, m, data, cart.Options{HoldOut: f.HoldOut, Seed: f.Seed}); err != nil {
			return fmt.Errorf("the fallback tree: %w", err)
		}
	}
	if err := f.rebase(ctx, con, m); err != nil {
		return err
	}
	m.Name = f.Name
	if err := m.Save(f.Output); err != nil {
		return err
	}
	text := describeFeatures(m)
	if m.Fallback != nil {
		text += "Fallback for packets before the verdict: " + describeTree(m.Fallback, m.Tasks[0])
	}
	_, err := fmt.Fprintf(con.out, "%sWrote %s\n", text, f.Output)
	return err
}

// progressBar draws on a terminal, and nowhere else.
func progressBar(con console, description string, total int) *progressbar.ProgressBar {
	out := io.Discard
	if file, ok := con.log.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		out = file
	}
	return progressbar.NewOptions(total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(description),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}
