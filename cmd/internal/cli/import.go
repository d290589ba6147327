package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"coppice/model"
	"coppice/traffic"
	"coppice/train/scikit"
)

type importCommand struct {
	File          string `arg:"" help:"scikit-learn tree (Graphviz, or from the exporter), Dryad tree, or ONNX perceptron."`
	Output        string `short:"o" required:"" placeholder:"MODEL" help:"Model file to write."`
	featureFlags  `embed:""`
	onnxFlags     `embed:""`
	PrintExporter printExporter `help:"Print the Python module that exports a scikit-learn tree, and exit."`
}

func (importCommand) Help() string {
	return `Features with no mapping are carried to the switch in the feature header.

Examples:

  coppice import tree.dot --map total_len=ip_length,proto=protocol -o model.json
  coppice import net.onnx --features dur,sbytes,sttl --data flows.csv -o model.json`
}

// printExporter works like --help, so that it needs no other argument.
type printExporter bool

func (printExporter) BeforeReset(app *kong.Kong) error {
	_, err := io.WriteString(app.Stdout, scikit.Exporter)
	if err == nil {
		app.Exit(0)
	}
	return err
}

func (c *importCommand) Run(ctx context.Context, con console) error {
	flow, err := c.flow()
	if err != nil {
		return err
	}
	if err := checkOutput(c.Output, append([]string{c.File}, c.Data...)...); err != nil {
		return err
	}
	content, err := readModelFile(c.File)
	if err != nil {
		return err
	}
	m, err := c.convert(ctx, con, content, flow)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	if err := m.Save(c.Output); err != nil {
		return err
	}
	c.suggestMapping(con, m)
	text := describeFeatures(m)
	if m.Tree != nil {
		text = "Tree: " + describeTree(m.Tree, m.Tasks[0]) + text
	} else {
		text = describeForms(m.Network) + text
	}
	_, err = fmt.Fprintf(con.out, "%sWrote %s\n", text, c.Output)
	return err
}

func readModelFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > model.MaxBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, model.MaxBytes>>20)
	}
	return os.ReadFile(path)
}

func (c *importCommand) convert(ctx context.Context, con console, content []byte, flow *model.Flow) (*model.Model, error) {
	if isONNX(content) {
		return c.convertONNX(ctx, con, content, flow)
	}
	text, err := model.Text(content)
	if err != nil {
		return nil, err
	}
	m, notes, err := scikit.Import(text)
	if errors.Is(err, scikit.ErrOtherFormat) {
		if m, err = model.Decode(text); err != nil {
			err = fmt.Errorf("it is not a scikit-learn export, nor a Dryad tree: %w", err)
		}
	}
	con.remark("note", notes...)
	switch {
	case err != nil || len(c.Map) == 0 && flow == nil:
		return m, err
	case m.Tree == nil || m.Fallback != nil:
		return nil, errors.New("the features of this model cannot be mapped again")
	}
	return m, scikit.Tie(m, c.Map, flow)
}

func (c *importCommand) suggestMapping(con console, m *model.Model) {
	var pairs []string
	for _, feature := range m.Features {
		_, mapped := c.Map.Target(feature.Name)
		if same, _ := (traffic.Mapping{}).Feature(feature.Name, false); feature.Carried() && !mapped && same.Header != "" {
			pairs = append(pairs, feature.Name+"="+string(same.Header))
		}
	}
	if len(pairs) > 0 {
		con.remark("note", fmt.Sprintf("to read features from each packet's headers, add --map %q", strings.Join(pairs, ",")))
	}
}
