// Package scikit imports scikit-learn's decision trees, from Graphviz exports or from those of Exporter.
package scikit

import (
	"bytes"
	_ "embed"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"coppice/model"
)

// Exporter is the Python module that writes a fitted tree with nothing lost.
//
//go:embed coppice_export.py
var Exporter string

// ErrOtherFormat means that a file is not an export of scikit-learn.
var ErrOtherFormat = errors.New("not a scikit-learn export")

const (
	exportFormat  = "coppice-scikit-tree"
	exportVersion = 1
)

// export is a tree in scikit-learn's own terms. Children come after their parent, and a leaf's are -1.
type export struct {
	Format   string       `json:"format"`
	Version  int          `json:"version"`
	Features []string     `json:"features"`
	Classes  []string     `json:"classes"`
	Nodes    []exportNode `json:"nodes"`
}

type exportNode struct {
	Feature   int       `json:"feature"`
	Threshold float64   `json:"threshold"`
	Left      int32     `json:"left"`
	Right     int32     `json:"right"`
	Counts    []float64 `json:"counts"`
}

// Import makes a model of an export in UTF-8, and notes what the user should know.
// Its features are carried, each with a scale whose edges are the tree's thresholds.
func Import(text []byte) (m *model.Model, notes []string, err error) {
	var e export
	switch start := text[:min(len(text), 256)]; {
	case bytes.Contains(text, []byte(`"`+exportFormat+`"`)):
		if err = json.Unmarshal(text, &e, json.WithUnmarshalers(json.UnmarshalFunc(strictNumber))); e.Version > exportVersion {
			err = fmt.Errorf("export version %d is newer than this release reads (%d); upgrade Coppice", e.Version, exportVersion)
		}
	case graphvizStart.Match(start):
		e, notes, err = readGraphviz(text)
	case bytes.HasPrefix(bytes.TrimSpace(start), []byte("|---")):
		err = errors.New("export_text leaves out the counts of the classes: " + useExporter)
	case bytes.HasPrefix(start, []byte{0x80}):
		err = errors.New("a pickle can run code, so it is not read: " + useExporter)
	default:
		err = ErrOtherFormat
	}
	if err != nil {
		return nil, nil, err
	}
	m, err = e.model()
	return m, notes, err
}

// strictNumber refuses null, which would otherwise be read as zero.
func strictNumber(text []byte, number *float64) (err error) {
	*number, err = strconv.ParseFloat(string(text), 64)
	return err
}

const useExporter = `export the tree with the module that "coppice import --print-exporter" prints`

func (e *export) model() (*model.Model, error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	m := &model.Model{Packets: model.AllIP, Tasks: []model.Task{{Classes: e.Classes}}, Tree: &model.Tree{Classes: len(e.Classes)}}
	places := e.addFeatures(m)
	for _, node := range e.Nodes {
		converted := model.Node{Feature: model.Leaf}
		if node.Left >= 0 {
			place := places[node.Feature]
			converted = model.Node{Feature: place, Threshold: m.Features[place].Encode(node.Threshold), Left: node.Left, Right: node.Right}
		}
		m.Tree.Nodes, m.Tree.Counts = append(m.Tree.Nodes, converted), append(m.Tree.Counts, node.Counts...)
	}
	// Exports round their counts, so only the leaves' are taken as they are.
	m.Tree.SumUp(m.Tree.Counts)
	return m, m.Validate()
}

func (e *export) check() error {
	if len(e.Features) == 0 {
		return errors.New("the tree tests no feature")
	}
	for i, node := range e.Nodes {
		follows := func(child int32) bool { return int(child) > i && int(child) < len(e.Nodes) }
		switch {
		case len(node.Counts) != len(e.Classes):
			return fmt.Errorf("node %d has %d counts for %d classes", i, len(node.Counts), len(e.Classes))
		case node.Left < 0:
		case !follows(node.Left) || !follows(node.Right):
			return fmt.Errorf("node %d: its children %d and %d are not among the nodes after it", i, node.Left, node.Right)
		case node.Feature < 0 || node.Feature >= len(e.Features):
			return fmt.Errorf("node %d tests feature %d of %d", i, node.Feature, len(e.Features))
		case math.IsInf(node.Threshold, 0) || math.IsNaN(node.Threshold):
			return fmt.Errorf("node %d splits on missing values, which a switch does not have: fill them in before training", i)
		}
	}
	return nil
}

// addFeatures adds the features that the tree tests, and returns their places in the model.
func (e *export) addFeatures(m *model.Model) []int32 {
	edges, places := make([][]float64, len(e.Features)), make([]int32, len(e.Features))
	for _, node := range e.Nodes {
		if node.Left >= 0 {
			edges[node.Feature] = append(edges[node.Feature], node.Threshold)
		}
	}
	for i, name := range e.Features {
		if len(edges[i]) == 0 && (i > 0 || len(e.Nodes) > 1) {
			continue
		}
		slices.Sort(edges[i])
		scale := &model.Scale{Edges: slices.Compact(edges[i])}
		places[i] = int32(len(m.Features))
		m.Features = append(m.Features, model.Feature{Name: name, Bits: model.WordBits(bits.Len(uint(len(scale.Edges)))), Scale: scale})
	}
	return places
}
