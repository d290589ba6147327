package placement

import (
	"fmt"
	"maps"
	"slices"
)

// Wiring is what a switch on a path must know of its ports.
type Wiring struct {
	Switch
	// FabricPorts lead to the switches before and after it on any path.
	FabricPorts []uint32 `json:"fabric_ports"`
	// StartPorts are those of them by which packets come for their first layer.
	StartPorts []uint32 `json:"start_ports,omitempty"`
}

// Wirings lists the switches that are on a path. It fails if the topology lacks a port that they need.
func (p *Placement) Wirings() ([]Wiring, error) {
	t, err := p.Topology()
	if err != nil {
		return nil, err
	}
	// starts has a key for each neighbour of a switch on a path, and says whether packets come from it to start.
	starts := make([]map[int]bool, len(p.Switches))
	for path := range t.Paths() {
		first := slices.IndexFunc(path, func(at int) bool { return slices.Contains(p.Switches[at].Layers, 0) })
		for hop, at := range path {
			if starts[at] == nil {
				starts[at] = map[int]bool{}
			}
			if hop > 0 {
				from := path[hop-1]
				starts[at][from] = starts[at][from] || hop == first
				if _, known := starts[from][at]; !known {
					starts[from][at] = false
				}
			}
		}
	}
	var wirings []Wiring
	for at, neighbours := range starts {
		w := Wiring{Switch: p.Switches[at]}
		for _, neighbour := range slices.Sorted(maps.Keys(neighbours)) {
			name := p.Switches[neighbour].Name
			if len(w.Links[name]) == 0 {
				return nil, fmt.Errorf("the topology does not say by which port %q reaches %q; add it, and run coppice place again", w.Name, name)
			}
			if w.FabricPorts = append(w.FabricPorts, w.Links[name]...); neighbours[neighbour] {
				w.StartPorts = append(w.StartPorts, w.Links[name]...)
			}
		}
		if slices.Sort(w.FabricPorts); neighbours != nil {
			wirings = append(wirings, w)
		}
	}
	return wirings, nil
}
