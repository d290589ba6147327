package cli

import (
	"bytes"
	"context"
	"errors"

	"coppice/model"
	"coppice/traffic"
	"coppice/train/neural"
	"coppice/train/onnx"
)

// onnxFlags supply what an ONNX file does not hold.
type onnxFlags struct {
	Data     []string `placeholder:"FILE" help:"For ONNX: tables or captures like the training data, from which the ranges of values are taken."`
	Features []string `placeholder:"NAME" help:"For ONNX: the network's inputs, in order."`
	Bits     int      `default:"8" enum:"4,5,6,7,8" help:"For ONNX: bits of weights and activations, 4 to 8."`
}

// isONNX looks for the first field that exporters write, the format's version. No text starts with that byte.
func isONNX(content []byte) bool { return bytes.HasPrefix(content, []byte{0x08}) }

func (c *importCommand) convertONNX(ctx context.Context, con console, content []byte, flow *model.Flow) (*model.Model, error) {
	if len(c.Data) == 0 || len(c.Features) == 0 {
		return nil, misuse{errors.New("an ONNX file says neither what its inputs are nor how large: add --features and --data")}
	}
	float, err := onnx.Read(bytes.NewReader(content), len(c.Features))
	if err != nil {
		return nil, err
	}
	data, err := traffic.Read(traffic.Input{Paths: c.Data}.Until(ctx), traffic.Selection{Features: c.Features, Mapping: c.Map, Flow: flow})
	if data, err = noted(con, data, err); err != nil {
		return nil, err
	}
	result, err := neural.Quantise(ctx, float, data, c.Bits)
	if err != nil {
		return nil, err
	}
	m := data.NewModel()
	m.Tasks, m.Network = float.Tasks, result.Network
	return m, nil
}
