package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"coppice/compiler"
	"coppice/compiler/neural"
	"coppice/internal/parallel"
	"coppice/model"
	"coppice/resources"
)

// searchNetwork finds the least demanding mapping that fits for each form of a
// network, and ranks the forms by the quality that training stored with them.
func searchNetwork(ctx context.Context, r Request) (*Result, error) {
	if r.Guest && r.Model.Network.Share != nil {
		return nil, fmt.Errorf("%w: layers across switches need the built-in host, whose port map says where a packet leaves the fabric", ErrNoFit)
	}
	drafts, err := r.networkDrafts(ctx)
	if r.Model.Network.Quality == nil {
		drafts = drafts[:min(len(drafts), 1)] // with nothing to rank by, the widest form is the best guess
	}
	if len(drafts) > 0 || ctx.Err() != nil {
		return r.choose(ctx, drafts)
	}
	if r.Shape != nil {
		return nil, err
	}
	if shortOf(err, resources.Stages, resources.Containers) {
		// Which table of which mapping ran out last tells an operator nothing.
		err = fmt.Errorf("%w: every form of the network is short of stages or of PHV containers", ErrNoFit)
	}
	return nil, fmt.Errorf("%w; %s", err, r.smallestNetworkBudget(ctx))
}

// networkDrafts also says why the last form that does not fit does not.
func (r Request) networkDrafts(ctx context.Context) (drafts []draft, err error) {
	forms := r.Model.Network.Forms()
	found, errs := make([]draft, len(forms)), make([]error, len(forms))
	parallel.For(len(forms), func(i int) {
		m := *r.Model
		m.Network = forms[i]
		found[i], errs[i] = r.mapNetwork(ctx, &m)
	})
	for i := range forms {
		if err = cmp.Or(errs[i], err); errs[i] == nil {
			drafts = append(drafts, found[i])
		}
	}
	return drafts, err
}

func (r Request) mapNetwork(ctx context.Context, m *model.Model) (draft, error) {
	err := fmt.Errorf("%w: a layer has more sums than a stage of %s can add to", ErrNoFit, r.chip().Name)
	mappings := neural.Mappings(m, r.chip(), r.rounds())
	if r.Shape != nil {
		mappings, err = r.heldMapping(m), errOtherShape
	}
	for _, mapping := range mappings {
		if ctx.Err() != nil {
			return draft{}, ctx.Err()
		}
		part := neural.New(mapping)
		if err = r.holds(m, part); err == nil {
			core := func() (*model.Model, compiler.Part) { return m, neural.New(mapping) }
			return draft{r.networkSummary(m.Network, mapping, part.Entries()), core}, nil
		}
	}
	return draft{}, err
}

// heldMapping is that of the held shape, if it is one that the model could have.
func (r Request) heldMapping(m *model.Model) []neural.Mapping {
	held, ok := compiler.ShapeOf[neural.Mapping](r.Shape, neural.ShapeName)
	if !ok || held.InputRows < neural.InputRows(m) || !held.Suits(m) || held.Rounds() > r.rounds() {
		return nil
	}
	return []neural.Mapping{held}
}

func (r Request) holds(m *model.Model, part *neural.Part) (err error) {
	var plan *compiler.Plan
	if r.Shape != nil {
		plan, err = r.assemble(m, part)
	} else {
		plan, _, err = r.lay(m, part)
	}
	switch {
	case err != nil:
		return err
	case part.Entries() > r.rules():
		return fmt.Errorf("%w: the network needs %d rules", ErrNoFit, part.Entries())
	case !part.Within(r.Capacity):
		return fmt.Errorf("%w: a table of the device fills before it holds the network", ErrNoFit)
	}
	if err := plan.Program.Validate(); err != nil {
		return fmt.Errorf("%w: %w", ErrNoFit, err)
	}
	return nil
}

// roundPrice is the quality that one more round must gain if the operator has not
// said what latency is worth. Every packet loops, and forms differ that much by chance.
const roundPrice = 0.005

func (r Request) networkSummary(n *model.Network, mapping neural.Mapping, entries int) compiler.Summary {
	s := compiler.Summary{
		Encoding: n.Describe() + ": " + mapping.Name(), Depth: n.Depth(), Bit: n.Layers[0].Bits, Rounds: mapping.Rounds(), Entries: entries,
		F1: n.Quality[model.F1], Quality: n.Quality[r.Metric], Metric: r.Metric, ScoredOn: "held-out rows",
	}
	if n.Unlabelled {
		s.ScoredOn = "agreement with the float network"
	} else if n.Quality == nil {
		s.ScoredOn = "stored figures, of which it has none"
	}
	if s.Rounds > 1 {
		s.LoopShare = 1
	}
	s.Reward = r.reward(s.Quality, latency(s.Rounds))
	if r.Budget.Alpha == nil {
		s.Reward -= roundPrice * float64(s.Rounds-1)
	}
	return s
}

// smallestNetworkBudget lifts the budget's limits and reports the plan of fewest rounds and stages.
func (r Request) smallestNetworkBudget(ctx context.Context) string {
	r.Budget = resources.Budget{Chip: r.Budget.Chip, Rounds: r.Model.Network.Depth()}
	drafts, _ := r.networkDrafts(ctx)
	if len(drafts) == 0 {
		return fmt.Sprintf(`not even all of a %s would do: train a narrower network, or spread this one over switches with "coppice place"`, r.chip().Name)
	}
	r.Budget.Rounds = slices.MinFunc(drafts, func(a, b draft) int { return a.Rounds - b.Rounds }).Rounds
	for r.Budget.Stages = r.chip().Stages - 1; r.Budget.Stages > 0; r.Budget.Stages-- {
		tighter, _ := r.networkDrafts(ctx)
		if len(tighter) == 0 {
			break
		}
		drafts = tighter
	}
	least := slices.MinFunc(drafts, func(a, b draft) int { return cmp.Or(a.Rounds-b.Rounds, a.Entries-b.Entries) })
	needs := []string{fmt.Sprint(r.Budget.Stages+1, " whole stages"), fmt.Sprint(least.Entries, " rules")}
	if least.Rounds > 1 {
		needs = append(needs, fmt.Sprint(least.Rounds, " rounds"))
	}
	return "the shortest plan needs " + strings.Join(needs, " and ")
}
