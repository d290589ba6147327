package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"coppice/compiler"
	"coppice/model"
	"coppice/search"
	"coppice/traffic"
	"coppice/train/neural"
	"coppice/train/score"
)

type evalCommand struct {
	Model       string   `arg:"" help:"Coppice model, or Dryad tree."`
	Data        []string `arg:"" help:"Labelled tables or captures, or folders of them."`
	labelFlags  `embed:""`
	budgetFlags `embed:""`
	JSON        bool `name:"json" help:"Print one JSON object."`
}

func (evalCommand) Help() string {
	return `The labels are those that the model was trained on, unless --label names others.

Example:

  coppice eval model.json test.csv --stages 5`
}

// evaluation is the output of eval.
type evaluation struct {
	Whole    *judgement `json:"whole"`
	Deployed *judgement `json:"deployed,omitempty"`
	// NoFit says why there is no Deployed.
	NoFit string `json:"no_fit,omitempty"`
}

// judgement holds the scores of one form of a model.
type judgement struct {
	Plan *compiler.Summary `json:"plan,omitempty"`
	// Accuracy and F1 are those of the first task.
	Accuracy float64      `json:"accuracy"`
	F1       float64      `json:"f1"`
	Tasks    []score.Task `json:"tasks"`
	// Flows counts short ones too. VerdictShare is the share of them that the model answers, given a slot.
	Flows        int     `json:"flows,omitempty"`
	VerdictShare float64 `json:"verdict_share"`
	// Fallback scores the fallback tree on the first packets of all flows.
	Fallback *score.Task `json:"fallback,omitempty"`
	// Cascade covers the flows that are long enough for both of its verdicts.
	Cascade *neural.CascadeReport `json:"cascade,omitempty"`
}

func (c *evalCommand) Run(ctx context.Context, con console) error {
	m, err := model.Load(c.Model)
	if err != nil {
		return err
	}
	data, err := c.read(ctx, con, m)
	if err != nil {
		return err
	}
	e := evaluation{Whole: judge(m, data)}
	if e.Whole.Tasks[0].Rows == 0 {
		return fmt.Errorf("no row has a label %q to score by", data.Tasks[0].Name)
	}
	if known := e.Whole.Tasks[0].Classes[:len(m.Tasks[0].Classes)]; !slices.ContainsFunc(known, func(c score.Class) bool { return c.Rows > 0 }) {
		return fmt.Errorf("no label in %q is a class of the model: name the labels with --label or --flow-labels, or use replay, which needs none", data.Tasks[0].Name)
	}
	switch result, err := search.Run(ctx, c.request(m)); {
	case errors.Is(err, search.ErrNoFit):
		e.NoFit = err.Error()
	case err != nil:
		return err
	default:
		e.Deployed = judge(result.Best.Model, data)
		e.Deployed.Plan = &result.Best.Summary
	}
	if c.JSON {
		return json.NewEncoder(con.out).Encode(e)
	}
	return e.print(con.out, c)
}

func (c *evalCommand) read(ctx context.Context, con console, m *model.Model) (*traffic.Dataset, error) {
	var trainedOn []string
	for _, task := range m.Tasks {
		trainedOn = append(trainedOn, cmp.Or(task.Name, traffic.UsualLabel))
	}
	input, err := c.input(c.Data, trainedOn)
	if err != nil {
		return nil, err
	}
	data, err := traffic.ReadFor(m, input.Until(ctx))
	return noted(con, data, err)
}

func judge(m *model.Model, data *traffic.Dataset) *judgement {
	tasks, undecided := score.Model(m, data)
	all := data.Len() + data.ShortFlows
	j := &judgement{Accuracy: tasks[0].Accuracy, F1: tasks[0].F1, Tasks: tasks, VerdictShare: float64(data.Len()-undecided) / float64(all)}
	if data.Flows != nil {
		j.Flows = all
	}
	if m.Network != nil && m.Network.Cascade != nil {
		j.Cascade = neural.JudgeCascade(m.Network, data)
	}
	if m.Fallback != nil && data.FirstPackets != nil {
		fallback, _ := score.Model(&model.Model{Tasks: m.Tasks, Tree: m.Fallback}, data.FirstPackets)
		j.Fallback = &fallback[0]
	}
	return j
}

func (e evaluation) print(out io.Writer, c *evalCommand) error {
	text := bytes.NewBufferString("The whole model\n")
	err := e.Whole.print(text)
	if e.Deployed == nil {
		fmt.Fprintf(text, "\nIt cannot be deployed on %s: %s\n", c.Chip, e.NoFit)
	} else {
		plan := e.Deployed.Plan
		fmt.Fprintf(text, "\nAs deployed on %s: %s, %d stages, %d entries, rounds %d\n", c.Chip, plan.Encoding, plan.Stages, plan.Entries, plan.Rounds)
		err = errors.Join(err, e.Deployed.print(text))
	}
	_, writeErr := text.WriteTo(out)
	return errors.Join(err, writeErr)
}

func (j *judgement) print(text *bytes.Buffer) error {
	for _, task := range j.Tasks {
		if err := task.Print(text); err != nil {
			return err
		}
	}
	text.WriteString(describeCascade(j.Cascade))
	if j.Flows > 0 {
		fmt.Fprintf(text, "%.1f%% of all %d flows are long enough for a verdict.\n", 100*j.VerdictShare, j.Flows)
	}
	if f := j.Fallback; f != nil {
		fmt.Fprintf(text, "The fallback tree, on the %d first packets of all flows: accuracy %.4f, F1 %.4f\n", f.Rows, f.Accuracy, f.F1)
	}
	return nil
}
