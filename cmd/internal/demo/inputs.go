package demo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"coppice/internal/usertext"
	"coppice/model"
	"coppice/simulator/replay"
	"coppice/traffic"
	"coppice/traffic/synthetic"
	"coppice/train/cart"
)

const (
	trainingPackets = 100_000
	testPackets     = 20_000
)

// Each piece of synthetic traffic has its own seed, so that no model is scored on what it was trained on.
const (
	trainingSeed = iota + 1
	testSeed
	shiftedTestSeed
	shiftedTrainingSeed
)

// prepare makes or reads the model and the traffic.
func (d *demo) prepare(ctx context.Context) (err error) {
	if d.Model == "" {
		d.step("Train a decision tree on %d synthetic packets (%s)", trainingPackets, strings.Join(synthetic.Classes, ", "))
		err = d.train(ctx, synthetic.Options{Seed: trainingSeed, Packets: trainingPackets})
	} else if d.model, err = model.Load(d.Model); err == nil {
		d.step("Load %s", usertext.Terminal(d.Model))
	}
	if err != nil {
		return err
	}
	if d.Model == "" && d.Capture == "" {
		d.traffic = labelled(synthetic.Options{Seed: testSeed, Packets: testPackets})
		d.say("Accuracy below is measured on %d other synthetic packets.", testPackets)
		return nil
	}
	return d.openCapture()
}

func (d *demo) openCapture() error {
	path, name := d.Capture, usertext.Terminal(d.Capture)
	if path == "" {
		path, name = filepath.Join(d.dir, "traffic.pcap"), fmt.Sprintf("%d synthetic packets", testPackets)
		if err := synthetic.Generate(synthetic.Options{Seed: testSeed, Packets: testPackets}).WriteFile(path); err != nil {
			return err
		}
	}
	input, err := replay.Open(d.model, path)
	if err != nil {
		return err
	}
	if input.Table == nil && slices.ContainsFunc(d.model.Features, model.Feature.Carried) {
		return errors.New("the model has carried features, which no capture holds; give a table of them as --capture")
	}
	d.model, d.traffic = input.Model, &stream{input: input}
	d.say("The traffic is %s.", name)
	d.say("With no labels, the score is agreement with the whole, unpruned model.")
	return nil
}

// train adds a labelled capture to those made so far, and fits a tree to them all.
func (d *demo) train(ctx context.Context, options synthetic.Options) error {
	start, captures := time.Now(), filepath.Join(d.dir, "captures")
	if err := synthetic.Generate(options).WriteFolders(filepath.Join(captures, fmt.Sprint(options.Seed))); err != nil {
		return err
	}
	input := traffic.Input{Paths: []string{captures}, Labels: []string{traffic.ByFolder}}
	data, err := traffic.Read(input.Until(ctx), traffic.Selection{})
	if err != nil {
		return err
	}
	if d.model, err = cart.Train(ctx, data, cart.Options{HoldOut: cart.DefaultHoldOut}); err != nil {
		return err
	}
	d.say("%d leaves on %d header features, in %s.", (len(d.model.Tree.Nodes)+1)/2, len(d.model.Features), since(start))
	return nil
}
