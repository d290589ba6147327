package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"coppice/model"
	"coppice/resources"
	"coppice/search/placement"
	"coppice/search/placement/topology"
)

type placeCommand struct {
	Model    string `arg:"" help:"Coppice model of a neural network."`
	Topology string `arg:"" help:"Table of switches and links, as coppice topology writes."`

	Reported      bool              `help:"Use the budgets that the fleet's agents report. The table's figures then only tighten them."`
	Method        *placement.Method `enum:"ilp,heuristic,greedy" placeholder:"NAME" help:"One of ${enum} (default: ilp if HiGHS is on PATH, else heuristic)."`
	LatencyWeight float64           `default:"0.5" placeholder:"W" help:"Weight of hops against stages and blocks, from 0 to 1 (default: ${default})."`
	Form          *int              `placeholder:"N" help:"Form of the network: 0 is the whole, and the narrower ones follow (default: the best that can be placed)."`
	TimeLimit     time.Duration     `default:"1m" help:"How long HiGHS may take (default: ${default})."`

	JSON       bool   `name:"json" help:"Print the placement as one JSON object."`
	Output     string `short:"o" placeholder:"FILE" help:"Write the placement, for coppice push --placement."`
	Dot        string `placeholder:"FILE" help:"Write a picture for Graphviz."`
	Shares     string `placeholder:"DIR" help:"Write each distinct share as a model, for coppice compile or bundle."`
	keyFlags   `embed:""`
	fleetFlags `embed:""`
}

func (placeCommand) Help() string {
	return `Every path from an ingress to an egress meets all layers in order, and routing stays as it is. The table has a row for each link, with the columns switch, role (ingress, egress or both), port and neighbour, and for budgets chip, stages, rules, tcam_blocks and sram_blocks.

Example:

  coppice place model.json topology.csv -o placement.json --dot placement.dot`
}

func (c *placeCommand) Validate() error {
	if !(c.LatencyWeight >= 0 && c.LatencyWeight <= 1) || c.TimeLimit <= 0 {
		return errors.New("--latency-weight must be from 0 to 1, and --time-limit above zero")
	}
	return nil
}

func (c *placeCommand) Run(ctx context.Context, con console) (err error) {
	r := placement.Request{Form: c.Form, LatencyWeight: c.LatencyWeight, TimeLimit: c.TimeLimit}
	if r.Model, err = model.Load(c.Model); err != nil {
		return err
	}
	var unread []string
	if r.Topology, unread, err = topology.Read(c.Topology); err != nil {
		return err
	}
	if len(unread) > 0 {
		con.remark("note", fmt.Sprintf("the columns %.40q mean nothing here, and were left out", unread))
	}
	if loose := r.Topology.Loose(); len(loose) > 0 {
		con.remark("note", fmt.Sprintf("%.40q have neither a link nor a role, and so hold nothing", loose))
	}
	if r.Budgets, err = c.budgets(ctx, con, r.Topology); err != nil {
		return err
	}
	if r.Method, err = c.method(con); err != nil {
		return err
	}
	placed, err := placement.Place(ctx, r)
	if err != nil {
		return err
	}
	return c.write(con, r.Model, placed)
}

func (c *placeCommand) method(con console) (placement.Method, error) {
	if c.Method != nil && *c.Method != placement.ILP {
		return *c.Method, nil
	}
	_, err := exec.LookPath(placement.SolverProgram)
	switch {
	case err == nil:
		return placement.ILP, nil
	case c.Method != nil:
		return "", fmt.Errorf("--method ilp needs the HiGHS program: %w", err)
	}
	con.remark("note", "the program highs is not on PATH, so a heuristic answers; install HiGHS for the optimum")
	return placement.Heuristic, nil
}

func (c *placeCommand) budgets(ctx context.Context, con console, t *topology.Topology) ([]resources.Budget, error) {
	if c.Reported {
		members, instruction, err := changeFlags{keyFlags: c.keyFlags, fleetFlags: c.fleetFlags}.readMembers(ctx, con)
		if err != nil {
			return nil, err
		}
		return reportedBudgets(t, members, instruction)
	}
	budgets, unstated := make([]resources.Budget, len(t.Switches)), 0
	for at, s := range t.Switches {
		if len(s.Limits.Figures()) == 0 {
			unstated++
		}
		budgets[at] = s.Limits
		budgets[at].Chip = cmp.Or(s.Limits.Chip, resources.Tofino1)
		if err := budgets[at].Validate(); err != nil {
			return nil, fmt.Errorf("%s: switch %q: %w", c.Topology, s.Name, err)
		}
	}
	if unstated > 0 {
		con.remark("note", "the table has no budget for "+count(unstated, "switch", "switches")+", so each is taken for a whole tofino1; --reported asks the agents")
	}
	return budgets, nil
}

func (c *placeCommand) write(con console, m *model.Model, placed *placement.Placement) error {
	text, err := json.Marshal(placed)
	if text = append(text, '\n'); err == nil && c.Output != "" {
		err = renameio.WriteFile(c.Output, text, 0o644)
	}
	if err = cmp.Or(err, c.writeDot(placed), c.writeShares(m, placed)); err != nil {
		return err
	}
	if c.JSON {
		_, err = con.out.Write(text)
		return err
	}
	return printPlacement(con.out, placed)
}

func (c *placeCommand) writeDot(placed *placement.Placement) error {
	if c.Dot == "" {
		return nil
	}
	dot, err := placed.Graphviz()
	if err != nil {
		return err
	}
	return renameio.WriteFile(c.Dot, []byte(dot), 0o644)
}

func (c *placeCommand) writeShares(m *model.Model, placed *placement.Placement) error {
	if c.Shares == "" {
		return nil
	}
	m, err := placed.Narrow(m)
	if err = cmp.Or(err, os.MkdirAll(c.Shares, 0o755)); err != nil {
		return err
	}
	written := map[string]bool{}
	for _, s := range placed.Switches {
		name := "share"
		for _, layer := range s.Layers {
			name += fmt.Sprint("-", layer)
		}
		if s.Cost != nil && !written[name] {
			if err := m.Share(s.Layers...).Save(filepath.Join(c.Shares, name+".json")); err != nil {
				return err
			}
			written[name] = true
		}
	}
	return nil
}
