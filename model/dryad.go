package model

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// DryadFeatures returns the header features of the Dryad paper, under its names.
func DryadFeatures() []Feature {
	features := []Feature{
		{Name: "Total length", Header: IPLength},
		{Name: "Protocol", Header: Protocol},
		{Name: "IPV4 Flags (DF)", Header: DontFragment},
		{Name: "Time to live", Header: TTL},
		{Name: "Src Port", Header: SrcPort},
		{Name: "Dst Port", Header: DstPort},
		{Name: "TCP flags (Reset)", Header: TCPRst},
		{Name: "TCP flags (Syn)", Header: TCPSyn},
	}
	for i := range features {
		features[i].Bits = features[i].Header.Bits()
	}
	return features
}

// DryadPackets selects the packets that Dryad's trees are for.
var DryadPackets = Packets{IPv4: true, TCP: true, UDP: true}

// dryadReader streams Dryad's nested JSON into a flat tree.
type dryadReader struct {
	*jsontext.Decoder
	tree     Tree
	features []Feature
	// counts is in the order in which nodes give their "value", which may follow their children.
	counts   []float64
	countsOf []int32
}

func decodeDryad(data []byte) (*Model, error) {
	r := dryadReader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(data)), features: DryadFeatures()}
	_, err := r.node()
	if err == nil {
		if _, err = r.ReadToken(); err == io.EOF {
			return r.model(), nil
		}
		err = errors.New("more text follows the tree")
	}
	line := 1 + bytes.Count(data[:r.InputOffset()], []byte{'\n'})
	return nil, fmt.Errorf("node %d (line %d, byte %d): %w", len(r.tree.Nodes)-1, line, r.InputOffset(), err)
}

func (r *dryadReader) model() *Model {
	tree := &r.tree
	tree.Counts = make([]float64, 0, len(r.counts))
	for _, start := range r.countsOf {
		tree.Counts = append(tree.Counts, r.counts[start:][:tree.Classes]...)
	}
	m := &Model{Packets: DryadPackets, Features: r.features, Tasks: []Task{{Classes: NumberedClasses(tree.Classes)}}, Tree: tree}
	if len(r.features) > len(DryadFeatures()) {
		m.dropUnusedFeatures()
	}
	return m
}

// dropUnusedFeatures keeps the paper's features out of a tree that has its own.
func (m *Model) dropUnusedFeatures() {
	all, used := m.Features, m.Tree.UsedFeatures(len(m.Features))
	renumbered := make([]int32, len(all))
	m.Features = nil
	for i, feature := range all {
		if used[i] {
			renumbered[i] = int32(len(m.Features))
			m.Features = append(m.Features, feature)
		}
	}
	for i, node := range m.Tree.Nodes {
		if !node.IsLeaf() {
			m.Tree.Nodes[i].Feature = renumbered[node.Feature]
		}
	}
}

func (r *dryadReader) expect(kind jsontext.Kind, what string) error {
	token, err := r.ReadToken()
	if err == nil && token.Kind() != kind {
		err = fmt.Errorf("expected %s", what)
	}
	return err
}

func (r *dryadReader) node() (int32, error) {
	index := int32(len(r.tree.Nodes))
	if index == MaxNodes {
		return 0, errTooManyNodes
	}
	r.tree.Nodes = append(r.tree.Nodes, Node{Feature: Leaf})
	r.countsOf = append(r.countsOf, -1)

	var (
		children  []int32
		feature   string
		threshold = math.NaN()
	)
	err := r.expect('{', "a node, in braces")
	for err == nil && r.PeekKind() != '}' {
		var token jsontext.Token
		if token, err = r.ReadToken(); err != nil {
			break
		}
		switch token.String() {
		case "value":
			err = r.value(index)
		case "feature":
			if token, err = r.ReadToken(); token.Kind() == '"' {
				feature = strings.Join(strings.Fields(token.String()), " ")
			}
		case "threshold":
			threshold, err = r.number()
		case "children":
			children, err = r.children()
		default:
			err = r.SkipValue()
		}
	}
	switch {
	case err != nil:
		return 0, err
	case r.countsOf[index] < 0:
		return 0, fmt.Errorf(`node %d has no "value"`, index)
	case len(children) > 0:
		// Dryad prunes by deleting "children" alone, so a leaf may still name a feature.
		if r.tree.Nodes[index], err = r.split(feature, threshold, children); err != nil {
			return 0, fmt.Errorf("node %d %w", index, err)
		}
	}
	return index, r.expect('}', "the end of the node")
}

func (r *dryadReader) split(name string, threshold float64, children []int32) (Node, error) {
	switch {
	case len(children) != 2:
		return Node{}, fmt.Errorf("has %d children, not 2", len(children))
	case name == "" || math.IsNaN(threshold):
		return Node{}, errors.New(`has children but lacks "feature" or "threshold"`)
	case threshold < 0 || threshold >= 1<<32:
		return Node{}, fmt.Errorf("has threshold %v, outside the 32-bit unsigned values of a feature", threshold)
	}
	feature := slices.IndexFunc(r.features, func(f Feature) bool { return f.Name == name })
	if feature < 0 {
		if feature = len(r.features); feature == MaxFeatures+len(DryadFeatures()) {
			return Node{}, fmt.Errorf("is over the limit of %d features", MaxFeatures)
		}
		added := Feature{Name: name, Bits: 32}
		if source := Source(name); source.Index() >= 0 {
			added.Header, added.Bits = source, source.Bits()
		}
		r.features = append(r.features, added)
	}
	return Node{int32(feature), uint32(threshold), children[0], children[1]}, nil
}

func (r *dryadReader) children() (children []int32, err error) {
	err = r.expect('[', "a list of children")
	for err == nil && r.PeekKind() != ']' {
		var child int32
		child, err = r.node()
		children = append(children, child)
	}
	if err != nil {
		return nil, err
	}
	return children, r.expect(']', "the end of the children")
}

func (r *dryadReader) value(node int32) error {
	start := len(r.counts)
	r.countsOf[node] = int32(start)
	if err := r.expect('[', "a list of class counts"); err != nil {
		return err
	}
	for r.PeekKind() != ']' {
		count, err := r.number()
		switch {
		case err != nil:
			return err
		case len(r.counts)-start == MaxClasses:
			return fmt.Errorf("over the limit of %d classes", MaxClasses)
		case len(r.counts) == MaxCounts:
			return errTooManyCounts
		}
		r.counts = append(r.counts, count)
	}
	if start == 0 {
		r.tree.Classes = len(r.counts)
	}
	if classes := len(r.counts) - start; classes != r.tree.Classes || classes == 0 {
		return fmt.Errorf("%d class counts, where the first node has %d", classes, r.tree.Classes)
	}
	return r.expect(']', "the end of the counts")
}

// number reads a number, quoted or not.
func (r *dryadReader) number() (float64, error) {
	text, err := r.ReadValue()
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseFloat(string(bytes.Trim(text, `" `)), 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return number, nil
}
