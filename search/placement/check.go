package placement

import (
	"context"
	"fmt"
	"slices"

	"coppice/model"
	"coppice/resources"
	"coppice/search"
	"coppice/search/placement/topology"
)

// Check verifies a placement of a model under a budget for each switch. It shares only the paths with the
// methods: it follows a packet along each path, and runs the search that each switch's agent will run.
func (p *Placement) Check(ctx context.Context, m *model.Model, budgets []resources.Budget) error {
	t, err := p.Topology()
	if err != nil {
		return err
	}
	if m, err = p.Narrow(m); err != nil {
		return err
	}
	checked, searched := make([]bool, len(p.Switches)), map[string]bool{}
	for path := range t.Paths() {
		next := 0
		for _, at := range path {
			s := p.Switches[at]
			for slices.Contains(s.Layers, next) {
				next++
			}
			if checked[at] {
				continue
			}
			key := fmt.Sprint(budgetKey(budgets[at]), s.Layers)
			if !searched[key] {
				if err := checkShare(ctx, m.Share(s.Layers...), budgets[at]); err != nil {
					return fmt.Errorf("on the path %s, %q cannot hold %s: %w", topology.Spell(t.Names(path)), s.Name, SpellLayers(s.Layers), err)
				}
			}
			checked[at], searched[key] = true, true
		}
		if next < m.Network.Depth() {
			return fmt.Errorf("on the path %s, no switch holds layer %d when its turn comes", topology.Spell(t.Names(path)), next)
		}
	}
	return nil
}

func checkShare(ctx context.Context, share *model.Model, budget resources.Budget) error {
	if err := share.Validate(); err != nil {
		return err
	}
	_, err := search.Run(ctx, search.Request{Model: share, Budget: budget})
	return err
}

// Narrow returns a model in the form that was placed.
func (p *Placement) Narrow(m *model.Model) (*model.Model, error) {
	if err := placeable(m); err != nil {
		return nil, err
	}
	m, err := formOf(m, p.Form)
	if err == nil && m.Network.Describe() != p.Network {
		err = fmt.Errorf("the placement is for a network %.80q, and this one is %q; run coppice place again", p.Network, m.Network.Describe())
	}
	return m, err
}
