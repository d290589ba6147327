package topology

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"coppice/internal/usertext"
)

// Paths yields each path as the numbers of its switches, in lexical order. The slice is used again for the next.
func (t *Topology) Paths() iter.Seq[[]int] {
	if len(t.routes) > 0 {
		return slices.Values(t.routes)
	}
	return func(yield func([]int) bool) {
		for ingress, s := range t.Switches {
			if s.Role.enters() && !t.walk(t.fanOut(ingress), append(make([]int, 0, MaxHops), ingress), yield) {
				return
			}
		}
	}
}

func (t *Topology) walk(f fan, path []int, yield func([]int) bool) bool {
	at := path[len(path)-1]
	if len(path) > 1 && t.Switches[at].Role.leaves() && !yield(path) {
		return false
	}
	for _, next := range f.onward[at] {
		if !t.walk(f, append(path, next), yield) {
			return false
		}
	}
	return true
}

// fan holds the shortest paths from one ingress to every egress.
type fan struct {
	// hops counts the switches up to and with each one, and is zero for those out of reach.
	hops   []int
	onward [][]int
	// paths stops counting just above MaxPaths.
	paths int
}

func (t *Topology) fanOut(ingress int) fan {
	f := fan{hops: make([]int, len(t.Switches)), onward: make([][]int, len(t.Switches))}
	f.hops[ingress] = 1
	reached := []int{ingress}
	for i := 0; i < len(reached); i++ {
		for _, next := range t.neighbours[reached[i]] {
			if f.hops[next] == 0 {
				f.hops[next], reached = f.hops[reached[i]]+1, append(reached, next)
			}
		}
	}
	paths := make([]int, len(t.Switches))
	for _, at := range slices.Backward(reached) {
		if at != ingress && t.Switches[at].Role.leaves() {
			paths[at] = 1
		}
		for _, next := range t.neighbours[at] {
			if f.hops[next] == f.hops[at]+1 && paths[next] > 0 {
				f.onward[at], paths[at] = append(f.onward[at], next), min(paths[at]+paths[next], MaxPaths+1)
			}
		}
	}
	f.paths = paths[ingress]
	return f
}

// checkShortestPaths refuses an egress out of reach, which is more likely a missing link than a design.
func (t *Topology) checkShortestPaths() error {
	paths := 0
	for ingress, from := range t.Switches {
		if !from.Role.enters() {
			continue
		}
		f := t.fanOut(ingress)
		for egress, to := range t.Switches {
			if to.Role.leaves() && (f.hops[egress] == 0 || f.hops[egress] > MaxHops) {
				return fmt.Errorf("no path of up to %d switches leads from the ingress %.64q to the egress %.64q: add the missing link, or list the paths", MaxHops, from.Name, to.Name)
			}
		}
		if paths += f.paths; paths > MaxPaths {
			return fmt.Errorf("the shortest paths are over the limit of %d: give fewer switches a role, or list the paths", MaxPaths)
		}
	}
	if paths == 0 {
		return errNoPath
	}
	return nil
}

// OnPaths says of each switch whether any path meets it.
func (t *Topology) OnPaths() []bool {
	met := make([]bool, len(t.Switches))
	for path := range t.Paths() {
		for _, at := range path {
			met[at] = true
		}
	}
	return met
}

// Names gives the names of a path's switches.
func (t *Topology) Names(path []int) []string {
	names := make([]string, len(path))
	for i, number := range path {
		names[i] = t.Switches[number].Name
	}
	return names
}

// Spell writes a path for a message.
func Spell(names []string) string {
	return usertext.Terminal(strings.Join(names, " > "))
}
