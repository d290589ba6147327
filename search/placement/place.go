// Package placement spreads a network's layers over switches, so that every path
// meets them all in order (section 5.6 of the thesis).
package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"coppice/model"
	"coppice/resources"
	"coppice/search"
	"coppice/search/placement/topology"
)

// MaxDepth is the most layers that can be placed, since each set of them may have to be sized.
const MaxDepth = 10

// Method is a way to find a placement.
type Method string

// The methods. ILP needs the HiGHS program.
const (
	ILP       Method = "ilp"
	Heuristic Method = "heuristic"
	Greedy    Method = "greedy"
)

// ErrImpossible means that no placement exists, and ErrNotFound that a method which cannot prove that found none.
var (
	ErrImpossible = errors.New("no placement exists")
	ErrNotFound   = errors.New("no placement was found, though one may exist")
)

// Request is a placement's input.
type Request struct {
	Model    *model.Model
	Topology *topology.Topology
	// Budgets has one for each switch, with its chip named.
	Budgets []resources.Budget
	// Form, if set, chooses among the network's forms. Otherwise it is the best one that is not impossible.
	Form   *int
	Method Method
	// LatencyWeight, from 0 to 1, is the weight of a hop on one path. A stage or a block weighs the rest.
	LatencyWeight float64
	// TimeLimit is what HiGHS gets for each form.
	TimeLimit time.Duration
}

// Place finds a placement, and has Check verify it.
func Place(ctx context.Context, r Request) (placed *Placement, err error) {
	if err := placeable(r.Model); err != nil {
		return nil, err
	}
	g := graphOf(r.Topology.Paths())
	for _, form := range r.forms() {
		if placed, err = r.placeForm(ctx, g, form); !errors.Is(err, ErrImpossible) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return placed, placed.Check(ctx, r.Model, r.Budgets)
}

func placeable(m *model.Model) error {
	switch {
	case m.Network == nil:
		return errors.New("only a neural network has layers to place; a tree fits itself to each switch, so push it as it is")
	case m.Network.Share != nil:
		return errors.New("the model is one switch's share; use the whole network")
	case m.Network.Depth() > MaxDepth:
		return fmt.Errorf("the network's %d layers are over the limit of %d", m.Network.Depth(), MaxDepth)
	}
	return nil
}

// forms lists those to try, best first.
func (r Request) forms() []int {
	if r.Form != nil {
		return []int{*r.Form}
	}
	forms := r.Model.Network.Forms()
	order := make([]int, len(forms))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(forms[b].Quality[model.F1], forms[a].Quality[model.F1]) })
	return order
}

func formOf(m *model.Model, form int) (*model.Model, error) {
	forms := m.Network.Forms()
	if form < 0 || form >= len(forms) {
		return nil, fmt.Errorf("the model has no form %d; its forms are from 0 to %d", form, len(forms)-1)
	}
	narrowed := *m
	narrowed.Network = forms[form]
	return &narrowed, nil
}

func (r Request) placeForm(ctx context.Context, g graph, form int) (*Placement, error) {
	m, err := formOf(r.Model, form)
	if err != nil {
		return nil, err
	}
	p := &problem{topology: r.Topology, graph: g, depth: m.Network.Depth(), latencyWeight: r.LatencyWeight}
	if p.rooms, err = (sizing{m}).rooms(ctx, g, r.Budgets); err != nil {
		return nil, err
	}
	if blocked := p.hopeless(); blocked != nil {
		return nil, r.explain(ctx, m, ErrImpossible, "", blocked)
	}
	found, method, err := p.find(ctx, r.Method, r.TimeLimit)
	greedy, blocked := p.greedy()
	switch {
	case err != nil:
		return nil, err
	case found.held == nil && found.proven:
		return nil, r.explain(ctx, m, ErrImpossible, "beside what the other paths need, ", blocked)
	case found.held == nil:
		return nil, r.explain(ctx, m, ErrNotFound, "beside what the other paths need, ", blocked)
	}
	placed := &Placement{
		Format: Format, Version: Version, Network: m.Network.Describe(), Form: form, F1: m.Network.Quality[model.F1],
		Method: method, Optimal: found.proven, LatencyWeight: r.LatencyWeight, Figures: p.figures(found.held), Routes: r.Topology.Routes,
	}
	if blocked == nil {
		placed.Greedy = new(p.figures(greedy))
	}
	return placed, r.list(ctx, m, p, found.held, placed)
}

// find also says which method the answer is from: if HiGHS runs out of time, the heuristic may have a better one.
func (p *problem) find(ctx context.Context, method Method, limit time.Duration) (found answer, by Method, err error) {
	switch method {
	case Greedy:
		if held, blocked := p.greedy(); blocked == nil {
			found.held = held
		}
		return found, Greedy, nil
	case ILP:
		if found, err = p.solve(ctx, p.formulate(), limit); found.held != nil {
			p.trim(found.held)
		}
		if err != nil || found.proven {
			return found, ILP, err
		}
	}
	held := p.heuristic(ctx)
	if found.held != nil && (held == nil || p.score(found.held).objective <= p.score(held).objective) {
		return found, ILP, ctx.Err()
	}
	return answer{held: held}, Heuristic, ctx.Err()
}

func (r Request) explain(ctx context.Context, m *model.Model, kind error, condition string, b *blockage) error {
	wanted := "the header alone"
	if b.wanted != 0 {
		wanted = SpellLayers(b.wanted.layers())
	}
	return fmt.Errorf("%w for the network %s: %sthe path %s has no room: %q is short of %s for %s", kind, m.Network.Describe(), condition,
		topology.Spell(r.Topology.Names(b.path)), r.Topology.Switches[b.at].Name, sizing{m}.shortage(ctx, b.wanted.layers(), r.Budgets[b.at]), wanted)
}

// list adds every switch to a placement, with what its share costs.
func (r Request) list(ctx context.Context, m *model.Model, p *problem, held holdings, placed *Placement) error {
	costs := map[string]*search.Cost{}
	for at, s := range r.Topology.Switches {
		listed := Switch{Switch: s, Budget: r.Budgets[at], Layers: held[at].layers()}
		key := fmt.Sprint(budgetKey(listed.Budget), listed.Layers)
		if p.rooms[at] != nil {
			if costs[key] == nil {
				cost, err := search.ShareCost(ctx, m.Share(listed.Layers...), listed.Budget)
				if err != nil {
					return err
				}
				costs[key] = &cost
			}
			listed.Cost = costs[key]
		}
		placed.Switches = append(placed.Switches, listed)
	}
	return nil
}
