package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"coppice/agent/bundle"
	"coppice/model"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

type pushCommand struct {
	Model       string `arg:"" help:"Coppice model, or Dryad tree."`
	targetFlags `embed:""`

	Placement string `placeholder:"FILE" help:"Spread the model over switches, as coppice place -o wrote it down."`
	MTU       uint16 `name:"mtu" placeholder:"BYTES" help:"IP MTU of the links of a placement (default: 1500)."`

	DryRun bool    `help:"Show what each switch would install, and change nothing."`
	Canary uint16  `placeholder:"N" group:"Staging" help:"Start with the first N switches by name."`
	Batch  uint16  `placeholder:"N" group:"Staging" help:"Go on N switches at a time."`
	MinF1  float64 `name:"min-f1" placeholder:"F" group:"Staging" help:"Least F1 that any switch may install."`

	policyFlags    `embed:""`
	Confidence     float64      `placeholder:"C" help:"Threshold of a cascade's early verdict (default: the model's own)."`
	FeaturePorts   []uint32     `placeholder:"PORT" help:"Ports on which a feature header is believed (default: each switch's own)."`
	Metric         model.Metric `enum:"f1,accuracy,precision,recall" default:"f1" help:"Quality to maximise: ${enum}."`
	Paper          bool         `help:"Use only the method of the Dryad paper."`
	Programs       []string     `placeholder:"FILE" help:"Programs from coppice bundle, for switches with no compiler."`
	SampleFlowKeys bool         `help:"Put addresses and ports in the samples taken after a drift alarm."`
	limitFlags     `embed:""`
	changeFlags    `embed:""`
}

func (pushCommand) Help() string {
	return `With no --switch or --selector, the model is for every switch. A switch follows the assignment to its name, else the one with the most of its labels, else the one to all. With --canary, --batch or --min-f1, the push halts and rolls back at the first switch that fails.

Example:

  coppice push model.json --selector role=leaf --canary 1 --batch 20 --min-f1 0.9`
}

func (c *pushCommand) Run(ctx context.Context, con console) error {
	m, err := model.Load(c.Model)
	if err != nil {
		return err
	}
	push, err := c.prepare(m)
	if err != nil {
		return err
	}
	if c.Placement != "" {
		return c.pushPlacement(ctx, con, m, push)
	}
	if c.DryRun {
		return c.dryRun(ctx, con, m, push)
	}
	return c.change(ctx, con, func(operator *fleet.Operator, session *rollout.Session) (rollout.Outcomes, error) {
		reached, held := session.Reach(push.Target)
		if err := checkFeaturePorts(m, push.Assignment, reached...); err != nil {
			return nil, err
		}
		if push.Assignment.Model, err = rollout.UploadModel(ctx, operator, m); err != nil {
			return nil, err
		}
		if push.Assignment.Programs, err = c.uploadPrograms(ctx, operator); err != nil {
			return nil, err
		}
		remarkHeld(con, held)
		remarkReplaced(con, session.Instruction(), push)
		outcomes, err := session.Push(ctx, push)
		if err != nil {
			return nil, err
		}
		prune(ctx, con, operator)
		if len(reached) == 0 && !c.NoWait {
			return nil, errors.New("no switch that has reported takes this assignment; it is stored for any that join")
		}
		return outcomes, nil
	})
}

func prune(ctx context.Context, con console, operator *fleet.Operator) {
	if err := operator.Prune(ctx); err != nil {
		con.remark("warning", "old models were not removed from the server: "+err.Error())
	}
}

// prepare checks the flags against the model, before anything reaches the server.
func (c *pushCommand) prepare(m *model.Model) (rollout.Push, error) {
	target, targetErr := c.target()
	settings, settingsErr := c.settings()
	limits, limitsErr := c.limits()
	settings.Confidence, settings.FeaturePorts = c.Confidence, c.FeaturePorts
	push := rollout.Push{Target: target, Canary: int(c.Canary), Batch: int(c.Batch), MinF1: c.MinF1, Assignment: fleet.Assignment{
		ModelName: cmp.Or(m.Name, filepath.Base(c.Model)), Settings: settings, Limits: limits,
		Metric: c.Metric, Paper: c.Paper, SampleFlowKeys: c.SampleFlowKeys,
	}}
	switch {
	case !(c.MinF1 >= 0 && c.MinF1 <= 1):
		return push, misuse{errors.New("--min-f1 must be from 0 to 1")}
	case c.MTU != 0 && c.Placement == "":
		return push, misuse{errors.New("--mtu is for a --placement")}
	case c.NoWait && push.Guarded():
		return push, misuse{errors.New("--canary, --batch and --min-f1 have to wait for the switches; leave out --no-wait")}
	}
	return push, cmp.Or(targetErr, settingsErr, limitsErr, settings.Validate(m))
}

func (c *pushCommand) uploadPrograms(ctx context.Context, operator *fleet.Operator) (blobs []fleet.Blob, err error) {
	for _, path := range c.Programs {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if _, err := bundle.Decode(data); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		blob, err := operator.Upload(ctx, data)
		if err != nil {
			return nil, err
		}
		blobs = append(blobs, blob)
	}
	return blobs, nil
}

func checkFeaturePorts(m *model.Model, assignment fleet.Assignment, members ...fleet.Member) error {
	carried := slices.IndexFunc(m.Features, model.Feature.Carried)
	if carried < 0 || !m.ReadsFeatures() || len(assignment.Settings.FeaturePorts) > 0 {
		return nil
	}
	for _, member := range members {
		if len(member.FeaturePorts) == 0 && !member.LastSeen.IsZero() {
			return fmt.Errorf("the feature %q is carried in a header, and %q has no port to receive it on; set its host.feature_ports, or give --feature-ports",
				m.Features[carried].Name, member.Switch)
		}
	}
	return nil
}

func remarkHeld(con console, held []fleet.Member) {
	if len(held) > 0 {
		con.remark("note", fmt.Sprintf("a more specific assignment stays on %s, such as %s; coppice unassign --inherit removes one",
			count(len(held), "switch", "switches"), held[0].Switch))
	}
}

func remarkReplaced(con console, instruction *fleet.Instruction, push rollout.Push) {
	name := ""
	if len(push.Target.Switches) > 0 {
		name = push.Target.Switches[0]
	}
	rule := instruction.Assignments.Match(name, push.Target.Labels)
	if rule == nil || !rule.Value.HasModel() {
		return
	}
	old := rule.Value
	con.remark("replacing", fmt.Sprintf("%s of generation %d", describeModel(old.ModelName, old.Model.Digest), old.Generation))
	if len(old.Settings.Policies) > 0 && len(push.Assignment.Settings.Policies) == 0 {
		con.remark("note", "that one has policies and this one has none, so the switches will only count")
	}
}
