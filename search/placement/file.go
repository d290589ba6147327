package placement

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"coppice/resources"
	"coppice/search"
	"coppice/search/placement/topology"
)

// The placement file's format, and the version of it that this release reads and writes.
const (
	Format  = "coppice-placement"
	Version = 1
)

// MaxBytes is the largest placement file.
const MaxBytes = 4 * topology.MaxBytes

// Placement says which layers each switch holds. It carries its topology, so that it can be
// checked again, and no weights, so that it serves every network of the same widths.
type Placement struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Network describes the widths of Form, which is 0 for the whole network and counts the narrower ones from 1.
	Network string  `json:"network"`
	Form    int     `json:"form"`
	F1      float64 `json:"f1,omitzero"`
	Method  Method  `json:"method"`
	// Optimal is set if HiGHS has proven it so.
	Optimal       bool    `json:"optimal"`
	LatencyWeight float64 `json:"latency_weight"`
	Figures
	// Greedy is for comparison, and nil if that method finds no placement.
	Greedy   *Figures   `json:"greedy,omitempty"`
	Switches []Switch   `json:"switches"`
	Routes   [][]string `json:"routes,omitempty"`
}

// Switch is a switch with its layers.
type Switch struct {
	topology.Switch
	Layers []int `json:"layers"`
	// Budget is what it was taken to have, and Cost what its share takes of that. A switch on no path has no Cost.
	Budget resources.Budget `json:"budget"`
	Cost   *search.Cost     `json:"cost,omitempty"`
}

// Load reads a placement file.
func Load(path string) (*Placement, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", path, MaxBytes>>20)
	}
	var p Placement
	switch err := json.Unmarshal(data, &p, json.RejectUnknownMembers(true)); {
	case p.Format == Format && p.Version > Version:
		return nil, fmt.Errorf("%s has version %d; this program reads version %d", path, p.Version, Version)
	case p.Format != Format:
		return nil, fmt.Errorf("%s is not a placement; coppice place -o writes one", path)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &p, nil
}

// Topology is the one that the placement was made for.
func (p *Placement) Topology() (*topology.Topology, error) {
	switches := make([]topology.Switch, len(p.Switches))
	for i, s := range p.Switches {
		switches[i] = s.Switch
	}
	return topology.New(switches, p.Routes)
}

// SpellLayers writes layers for people, as in "layers 0, 2".
func SpellLayers(layers []int) string {
	numbers := strings.ReplaceAll(strings.Trim(fmt.Sprint(layers), "[]"), " ", ", ")
	switch len(layers) {
	case 0:
		return "no layer"
	case 1:
		return "layer " + numbers
	}
	return "layers " + numbers
}
