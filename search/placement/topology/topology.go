// Package topology describes switches, their links, and the paths that traffic takes through them.
package topology

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"coppice/resources"
)

// Limits of a topology.
const (
	MaxBytes    = 16 << 20
	MaxSwitches = 5_000
	MaxPaths    = 2_000_000
	// MaxHops is the most switches on one path.
	MaxHops = 64
)

// Role says whether traffic enters or leaves at a switch. It is empty for one that only passes traffic on.
type Role string

// The roles.
const (
	Ingress Role = "ingress"
	Egress  Role = "egress"
	Both    Role = "both"
)

func (r Role) enters() bool { return r == Ingress || r == Both }
func (r Role) leaves() bool { return r == Egress || r == Both }

// Switch is a switch as the operator describes it.
type Switch struct {
	Name string `json:"name"`
	Role Role   `json:"role,omitempty"`
	// Limits caps the switch's budget. A zero field caps nothing.
	Limits resources.Budget `json:"limits,omitzero"`
	// Links gives the switch's own ports towards each neighbour, where they are known.
	Links map[string][]uint32 `json:"links,omitempty"`
}

// Topology is a checked network. Switches are numbered by their place in Switches.
type Topology struct {
	Switches []Switch
	// Routes lists the paths, if the operator has. Otherwise they are all shortest ones from an ingress to another egress.
	Routes [][]string

	neighbours [][]int
	routes     [][]int
}

// New checks switches and routes. Each link must be known to both of its ends.
func New(switches []Switch, routes [][]string) (*Topology, error) {
	if len(switches) > MaxSwitches {
		return nil, errTooManySwitches
	}
	t, numbers := &Topology{Switches: switches, Routes: routes}, map[string]int{}
	for number, s := range switches {
		if _, repeated := numbers[s.Name]; repeated || s.Name == "" {
			return nil, fmt.Errorf("the name %.64q is empty, or that of two switches", s.Name)
		}
		numbers[s.Name] = number
	}
	for _, s := range switches {
		if err := t.addSwitch(s, numbers); err != nil {
			return nil, fmt.Errorf("switch %.64q: %w", s.Name, err)
		}
	}
	for _, route := range routes {
		if err := t.addRoute(route, numbers); err != nil {
			return nil, fmt.Errorf("the path %s: %w", Spell(route[:min(len(route), MaxHops)]), err)
		}
	}
	if len(routes) == 0 {
		return t, t.checkShortestPaths()
	}
	slices.SortFunc(t.routes, slices.Compare)
	t.routes = slices.CompactFunc(t.routes, slices.Equal)
	return t, nil
}

var errTooManySwitches = fmt.Errorf("the switches are over the limit of %d", MaxSwitches)

func (t *Topology) addSwitch(s Switch, numbers map[string]int) error {
	if s.Role != "" && !s.Role.enters() && !s.Role.leaves() {
		return fmt.Errorf("unknown role %.40q: use %s, %s or %s, or none", s.Role, Ingress, Egress, Both)
	}
	var neighbours []int
	reaches := map[uint32]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Links)) {
		number, known := numbers[name]
		if !known || name == s.Name {
			return fmt.Errorf("its neighbour %.64q is no other switch", name)
		}
		if _, mutual := t.Switches[number].Links[s.Name]; !mutual {
			return fmt.Errorf("its neighbour %.64q has no link back", name)
		}
		for _, port := range s.Links[name] {
			if other, taken := reaches[port]; taken {
				return fmt.Errorf("port %d leads both to %.64q and to %.64q", port, other, name)
			}
			reaches[port] = name
		}
		neighbours = append(neighbours, number)
	}
	slices.Sort(neighbours)
	t.neighbours = append(t.neighbours, neighbours)
	return nil
}

func (t *Topology) addRoute(names []string, numbers map[string]int) error {
	if len(names) == 0 || len(names) > MaxHops {
		return fmt.Errorf("it must have from 1 to %d switches", MaxHops)
	}
	var route []int
	for i, name := range names {
		number, known := numbers[name]
		if !known || slices.Contains(route, number) {
			return fmt.Errorf("%.64q is no switch, or is met twice", name)
		}
		if i > 0 && !slices.Contains(t.neighbours[number], route[i-1]) {
			return fmt.Errorf("no link joins %.64q to %.64q", names[i-1], name)
		}
		route = append(route, number)
	}
	t.routes = append(t.routes, route)
	return nil
}

var errNoPath = errors.New("there is no path: give one switch the role ingress and another the role egress")

// Loose names the switches that no path can reach, such as a spreadsheet's row of totals.
func (t *Topology) Loose() (names []string) {
	for at, s := range t.Switches {
		if len(t.neighbours[at]) == 0 && s.Role == "" && !slices.ContainsFunc(t.routes, func(route []int) bool { return slices.Contains(route, at) }) {
			names = append(names, s.Name)
		}
	}
	return names
}
