package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"

	"coppice/internal/usertext"
	"coppice/model"
	"coppice/search/placement"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

// spread is a model with its placement, on the way to a fleet.
type spread struct {
	*placement.Placement
	// whole is the model as its file has it, and placed the form that was placed.
	whole, placed *model.Model
	wirings       []placement.Wiring
	// common is what all switches' assignments share.
	common fleet.Assignment
}

func (c *pushCommand) pushPlacement(ctx context.Context, con console, m *model.Model, push rollout.Push) error {
	if len(c.Switch)+len(c.Selector) > 0 || c.All || c.Canary > 0 || c.Batch > 0 || c.NoWait || c.Paper || len(push.Assignment.Limits.Figures()) > 0 {
		return misuse{errors.New("a placement has its own switches, limits and steps; leave out the flags for those, --no-wait and --paper")}
	}
	s, err := c.loadSpread(m, push.Assignment)
	if err != nil {
		return err
	}
	if c.MTU == 0 {
		con.remark("note", "packets that the fabric's header would take over 1,500 bytes get no verdict and no policy; if the links carry more, give --mtu")
	}
	if c.DryRun {
		return c.dryRunPlacement(ctx, con, s)
	}
	return c.change(ctx, con, func(operator *fleet.Operator, session *rollout.Session) (rollout.Outcomes, error) {
		if err := s.check(ctx, session.Members(fleet.Target{}), session.Instruction()); err != nil {
			return nil, err
		}
		if s.common.Programs, err = c.uploadPrograms(ctx, operator); err != nil {
			return nil, err
		}
		shares, err := s.upload(ctx, operator)
		if err != nil {
			return nil, err
		}
		outcomes, err := session.PushShares(ctx, s.common.ModelName, s.placed, shares)
		if err == nil {
			prune(ctx, con, operator)
		}
		return outcomes, err
	})
}

func (c *pushCommand) loadSpread(m *model.Model, common fleet.Assignment) (s *spread, err error) {
	s = &spread{whole: m, common: common}
	s.common.Settings.MTU = int(c.MTU)
	if s.Placement, err = placement.Load(c.Placement); err != nil {
		return nil, err
	}
	if s.placed, err = s.Narrow(m); err == nil {
		s.wirings, err = s.Wirings()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Placement, err)
	}
	if f1 := s.placed.Network.Quality[model.F1]; f1 < c.MinF1 {
		return nil, fmt.Errorf("the placed network's F1 is %.4f, under the minimum of %v", f1, c.MinF1)
	}
	return s, nil
}

// check holds the placement to the fleet as it is now.
func (s *spread) check(ctx context.Context, members []fleet.Member, instruction *fleet.Instruction) error {
	t, err := s.Topology()
	if err != nil {
		return err
	}
	budgets, err := reportedBudgets(t, members, instruction)
	if err != nil {
		return err
	}
	if err := s.Check(ctx, s.whole, budgets); err != nil {
		return fmt.Errorf("%w; coppice place --reported uses the present budgets", err)
	}
	for _, w := range s.wirings {
		member, share := memberNamed(members, w.Name), s.placed.Share(w.Layers...)
		if err := checkFeaturePorts(share, s.common, member); err != nil {
			return err
		}
		believed := slices.Concat(s.common.Settings.FeaturePorts, member.FeaturePorts)
		deaf := slices.IndexFunc(w.StartPorts, func(port uint32) bool { return !slices.Contains(believed, port) })
		if deaf >= 0 && slices.ContainsFunc(share.Features, model.Feature.Carried) {
			return fmt.Errorf("%q holds layer 0 for packets from port %d, where it believes no feature header; add the port to its host.feature_ports", w.Name, w.StartPorts[deaf])
		}
	}
	return nil
}

func (s *spread) upload(ctx context.Context, operator *fleet.Operator) (shares rollout.Shares, err error) {
	shares, blobs := rollout.Shares{}, map[string]fleet.Blob{}
	for _, w := range s.wirings {
		layers := placement.SpellLayers(w.Layers)
		if _, uploaded := blobs[layers]; !uploaded {
			if blobs[layers], err = rollout.UploadModel(ctx, operator, s.placed.Share(w.Layers...)); err != nil {
				return nil, err
			}
		}
		share := s.common
		share.Model, share.ModelName = blobs[layers], layers+" of "+share.ModelName
		share.Limits, share.Settings.FabricPorts = w.Limits, w.FabricPorts
		shares[w.Name] = share
	}
	return shares, nil
}

func (c *pushCommand) dryRunPlacement(ctx context.Context, con console, s *spread) error {
	members, instruction, err := c.readMembers(ctx, con)
	if err == nil {
		err = s.check(ctx, members, instruction)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSONLines(con, s.wirings)
	}
	table := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SWITCH\tHOLDS\tFABRIC PORTS\tSTATE")
	for _, w := range s.wirings {
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\n", usertext.Terminal(w.Name), placement.SpellLayers(w.Layers), w.FabricPorts, describeState(memberNamed(members, w.Name)))
	}
	return table.Flush()
}
