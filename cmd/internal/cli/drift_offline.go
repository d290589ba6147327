package cli

import (
	"context"
	"errors"
	"fmt"

	"coppice/agent/drift"
	"coppice/compiler/histogram"
	"coppice/model"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
	"coppice/simulator/replay"
)

// offlineDriftFlags set up a detector for a file.
type offlineDriftFlags struct {
	Window         uint32  `group:"Model and input" default:"1000" help:"Packets, flows or rows in a window."`
	FalseAlarmRate float64 `group:"Model and input" placeholder:"P" help:"Chance of an alarm in a window of unchanged traffic (default 0.0005)."`
	MinChange      float64 `group:"Model and input" placeholder:"SHARE" help:"Least share of traffic that must change bins (default 0.1)."`

	Thesis      bool   `group:"The thesis's detector" help:"Use the thesis's detector, which runs wholly in the data plane."`
	Bins        int    `group:"The thesis's detector" default:"8" help:"Bins of equal width over each feature's range in the input."`
	Threshold   uint32 `group:"The thesis's detector" default:"200" help:"Summed difference in counts above which a window raises an alarm."`
	deviceFlags `embed:""`
}

// maxThesisBins bounds the steps that the last packet of a window takes.
const maxThesisBins = 64

func (f offlineDriftFlags) sensitivity() drift.Sensitivity {
	return drift.Sensitivity{FalseAlarmRate: f.FalseAlarmRate, MinChange: f.MinChange}
}

func (f offlineDriftFlags) check() error {
	switch {
	case f.Thesis && (f.Bins < 2 || f.Bins > maxThesisBins || f.Window == 0):
		return fmt.Errorf("--bins must be from 2 to %d, and --window at least 1", maxThesisBins)
	case !f.Thesis && f.Window < drift.DefaultMinCount:
		return fmt.Errorf("--window must be at least %d: fewer packets get no verdict", drift.DefaultMinCount)
	case !f.Thesis && f.Device != "":
		return errors.New("--device is for --thesis; on a switch, the agent runs the default detector")
	}
	return f.sensitivity().Check()
}

func (f offlineDriftFlags) simulate(ctx context.Context, con console, modelPath, inputPath string, each func(drift.Window) error) error {
	if err := f.check(); err != nil {
		return misuse{err}
	}
	m, err := model.Load(modelPath)
	if err != nil {
		return err
	}
	run, windows := f.runDefault, 0
	if f.Thesis {
		run = f.runThesis
	}
	err = run(ctx, con, m, inputPath, func(window drift.Window) error {
		windows++
		return each(window)
	})
	if err == nil && windows == 0 {
		return fmt.Errorf("%s has too few packets, flows or rows that the model is for to make a window", inputPath)
	}
	return err
}

func (f offlineDriftFlags) runDefault(ctx context.Context, con console, m *model.Model, path string, each func(drift.Window) error) (err error) {
	input, err := replay.Open(m, path)
	if err != nil {
		return err
	}
	defer func() { con.remark("note", input.Notes...) }()
	m = input.Model
	// A software switch has room for the whole model and all its histograms.
	result, err := search.Run(ctx, search.Request{Model: m, Budget: resources.Budget{Chip: resources.BMv2}})
	if err != nil {
		return err
	}
	if watched := len(histogram.Of(result.Best.Program, m).Features); watched < len(m.Features) {
		con.remark("note", fmt.Sprintf("only %d of the model's %d features have room for a histogram", watched, len(m.Features)))
	}
	if m.Baseline == nil {
		con.remark("note", fmt.Sprintf("the model has no baseline, so the first %d windows become one", drift.LearningWindows))
	}
	simulated, err := replay.Simulate(ctx, result.Best, simulator.Options{})
	if err != nil {
		return err
	}
	return errors.Join(replay.WatchDrift(ctx, simulated, result.Best, input, uint64(f.Window), f.sensitivity(), each), simulated.Close())
}

func (f offlineDriftFlags) runThesis(ctx context.Context, con console, m *model.Model, path string, each func(drift.Window) error) error {
	thesis, err := replay.NewThesis(m, path, f.Bins, f.Window, f.Threshold)
	if err != nil {
		return err
	}
	con.remark("note", thesis.Input.Notes...)
	target, err := f.start(ctx, con, thesis.Plan, resources.BMv2)
	if err != nil {
		return err
	}
	return errors.Join(thesis.Run(ctx, target, each), target.Close())
}
