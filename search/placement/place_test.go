package placement

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/graph/formats/dot"

	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search/placement/topology"
)

// row asks for the thesis's network on switches in a row, each with ports 0 and 1 to its left and right.
func row(budget resources.Budget, names ...string) Request {
	switches := make([]topology.Switch, len(names))
	for at, name := range names {
		switches[at] = topology.Switch{Name: name, Links: map[string][]uint32{}}
		if at > 0 {
			switches[at].Links[names[at-1]], switches[at-1].Links[name] = []uint32{0}, []uint32{1}
		}
	}
	switches[0].Role, switches[len(names)-1].Role = topology.Ingress, topology.Egress
	budget.Chip = resources.Tofino1
	return Request{
		Model: thesisNetwork(), Topology: must(topology.New(switches, nil)), Budgets: slices.Repeat([]resources.Budget{budget}, len(names)),
		Method: Heuristic, LatencyWeight: 0.5, TimeLimit: time.Hour,
	}
}

func TestImpossiblePlacementNamesPathAndResource(t *testing.T) {
	for want, budget := range map[string]resources.Budget{
		`"a" is short of stages (it needs 4 and has 3) for the header alone`: {Stages: 3},
		`"c" is short of stages (it needs 8 and has 7) for layer 0`:          {Stages: 7},
		`"c" is short of rules (it needs 2089 and has 2000) for layer 1`:     {Rules: 2000},
		`is short of TCAM blocks`: {TCAMBlocks: []int{3}},
		`is short of SRAM blocks`: {SRAMBlocks: []int{1}},
	} {
		_, err := Place(t.Context(), row(budget, "a", "b", "c"))
		if !errors.Is(err, ErrImpossible) || !strings.Contains(err.Error(), "the path a > b > c") || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", budget, err, want)
		}
	}
	if _, err := Place(t.Context(), row(resources.Budget{}, "a", "b")); !errors.Is(err, ErrImpossible) || !strings.Contains(err.Error(), "stages (even with all of a tofino1) for layers 1, 2") {
		t.Error(err)
	}
}

func TestOnlyTheSolverProvesThatPathsConflict(t *testing.T) {
	r := row(resources.Budget{}, "a", "b", "c")
	r.Topology = must(topology.New(r.Topology.Switches, [][]string{{"a", "b", "c"}, {"c", "b", "a"}}))
	if _, err := Place(t.Context(), r); !errors.Is(err, ErrNotFound) {
		t.Error(err)
	}
	needSolver(t)
	r.Method = ILP
	if _, err := Place(t.Context(), r); !errors.Is(err, ErrImpossible) || !strings.Contains(err.Error(), `the path c > b > a has no room: "a" is short of stages`) {
		t.Error(err)
	}
}

func TestHeuristicAnswersWhenTheSolverRunsOutOfTime(t *testing.T) {
	needSolver(t)
	p := thesisProblem(t, must(topology.FatTree(4, resources.Budget{})), resources.Budget{}, 0.5)
	if found, method, err := p.find(t.Context(), ILP, time.Nanosecond); err != nil || found.proven || method != Heuristic || p.score(found.held).missing > 0 {
		t.Errorf("got %+v by %s, %v", found, method, err)
	}
}

func TestSolverThatIgnoresItsLimitIsStopped(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, SolverProgram), []byte("#!/bin/sh\nexec sleep 600\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	r := row(resources.Budget{}, "a", "b", "c")
	r.Method, r.TimeLimit = ILP, time.Millisecond
	if placed, err := Place(t.Context(), r); err != nil || placed.Method != Heuristic || placed.Optimal {
		t.Errorf("got %+v, %v", placed, err)
	}
}

func TestBestFormThatCanBePlacedIsChosen(t *testing.T) {
	r := row(resources.Budget{Rules: 1500}, "a", "b", "c")
	r.Model.Network.Quality = map[model.Metric]float64{model.F1: 0.9}
	for width, f1 := range []float64{2: 0.7, 3: 0.8} {
		if f1 > 0 {
			narrower := networktest.Draw(1, networktest.Spec{Features: r.Model.Features, Hidden: []int{width, width}, Heads: r.Model.Network.Heads}).Network
			narrower.Inputs, narrower.Quality = nil, map[model.Metric]float64{model.F1: f1}
			r.Model.Network.Narrower = append(r.Model.Network.Narrower, narrower)
		}
	}
	if placed, err := Place(t.Context(), r); err != nil || placed.Form != 2 || placed.F1 != 0.8 {
		t.Errorf("got %+v, %v", placed, err)
	}
}

func TestCascadeAndNoveltyCanBeSplit(t *testing.T) {
	for _, spec := range []networktest.Spec{
		networktest.Series(networktest.Spec{Hidden: []int{4}, Heads: []int{2}, Early: 3}, 5, model.Length),
		{Features: treetest.Carried(16, 16, 16, 16), Hidden: []int{8, 4}, Heads: []int{3}, Novelty: true},
	} {
		r := row(resources.Budget{}, "a", "b", "c")
		r.Model, r.Budgets[0] = networktest.Draw(1, spec), resources.Budget{Chip: resources.Tofino2, Stages: 12}
		if placed, err := Place(t.Context(), r); err != nil || placed.SwitchesUsed < 2 {
			t.Errorf("got %+v, %v", placed, err)
		}
	}
}

func TestCheckFindsEachFault(t *testing.T) {
	r := row(resources.Budget{}, "a", "b", "c")
	placed := must(Place(t.Context(), r))
	for want, layers := range map[string][3][]int{
		"no switch holds layer 2":     {{0}, {1}, {}},
		"no switch holds layer 1":     {{1}, {0}, {2}},
		`"a" cannot hold layers 0, 1`: {{0, 1}, {2}, {}},
		"layers must rise":            {{0}, {1}, {2, 7}},
	} {
		for at := range layers {
			placed.Switches[at].Layers = layers[at]
		}
		if err := placed.Check(t.Context(), r.Model, r.Budgets); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", layers, err, want)
		}
	}
}

func TestFileKeepsThePlacementAndItsWiring(t *testing.T) {
	r := row(resources.Budget{}, "a", "b", "c", "d")
	r.Budgets[0].Stages = 4
	placed, path := must(Place(t.Context(), r)), filepath.Join(t.TempDir(), "placement.json")
	load := func(text string) (*Placement, error) {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	text := string(must(json.Marshal(placed)))
	loaded := must(load("\ufeff" + text))
	if !reflect.DeepEqual(loaded, placed) {
		t.Errorf("wrote %+v and read %+v", placed, loaded)
	}
	var ports [][]uint32
	for _, w := range must(loaded.Wirings()) {
		ports = append(ports, w.FabricPorts, w.StartPorts)
	}
	if want := [][]uint32{{1}, nil, {0, 1}, {0}, {0, 1}, nil, {0}, nil}; !reflect.DeepEqual(ports, want) {
		t.Errorf("got the ports %v, want %v", ports, want)
	}
	for want, bad := range map[string]string{
		"has version 2":  strings.Replace(text, `"version":1`, `"version":2`, 1),
		"unknown object": strings.Replace(text, `"layers"`, `"layer"`, 1),
		"unexpected EOF": text[:len(text)/2],
	} {
		if _, err := load(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNamesStayTextInThePicture(t *testing.T) {
	picture := must(must(Place(t.Context(), row(resources.Budget{}, `a"] evil -> x [label="`, `<b>&lt;\N\`, "c\x1b[2J\n}"))).Graphviz())
	file, err := dot.ParseString(picture)
	if err != nil {
		t.Fatal(err, picture)
	}
	const settings, switches, links = 5, 3, 2
	if len(file.Graphs[0].Stmts) != settings+switches+links || !strings.Contains(picture, `<b>&amp;lt;\\N\\\n`) || strings.Contains(picture, "\x1b") {
		t.Error(picture)
	}
}
