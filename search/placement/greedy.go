package placement

import "slices"

// blockage is a path on which some layers cannot be added to a switch.
type blockage struct {
	path []int
	at   int
	// wanted is what that switch would have to hold.
	wanted layerSet
}

// greedy is the thesis's baseline: path by path, each layer goes on the first switch that has it or has room for it.
// It also returns the first path that it could not finish, if there is one.
func (p *problem) greedy() (held holdings, blocked *blockage) {
	held = make(holdings, len(p.rooms))
	for path := range p.topology.Paths() {
		if b := p.fill(held, path); b != nil && blocked == nil {
			blocked = b
		}
	}
	return held, blocked
}

func (p *problem) fill(held holdings, path []int) *blockage {
	done := 0
	for _, at := range path {
		for done < p.depth && p.rooms[at].fits[held[at].with(done)] {
			held[at], done = held[at].with(done), done+1
		}
	}
	if done == p.depth {
		return nil
	}
	last := path[len(path)-1]
	return &blockage{slices.Clone(path), last, held[last].with(done)}
}

// hopeless finds a path that could not be finished even if it were the only one.
// On a single path, taking each layer as early as it fits loses nothing.
func (p *problem) hopeless() *blockage {
	held := make(holdings, len(p.rooms))
	for path := range p.topology.Paths() {
		for _, at := range path {
			if held[at] = 0; !p.rooms[at].fits[0] {
				return &blockage{slices.Clone(path), at, 0}
			}
		}
		if blocked := p.fill(held, path); blocked != nil {
			return blocked
		}
	}
	return nil
}
