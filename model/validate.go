package model

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// MaxNameBytes is the longest name of a model, feature, task or class.
const MaxNameBytes = 1024

// Validate checks all that evaluators and encoders rely on. Its errors name the place.
func (m *Model) Validate() error {
	if len(m.Name) > MaxNameBytes {
		return fmt.Errorf("name: over the limit of %d bytes", MaxNameBytes)
	}
	if p := m.Packets; !p.IPv4 && !p.IPv6 || !p.TCP && !p.UDP && !p.Other {
		return errors.New("packets: it selects none; set ipv4 or ipv6, and tcp, udp or other")
	}
	for _, check := range []func() error{m.validateFeatures, m.validateTasks, m.validateKind} {
		if err := check(); err != nil {
			return err
		}
	}
	if m.Flow != nil {
		if err := m.Flow.validate(m); err != nil {
			return fmt.Errorf("flow: %w", err)
		}
	}
	if m.Fallback != nil {
		if err := m.validateFallback(); err != nil {
			return fmt.Errorf("fallback: %w", err)
		}
	}
	if m.Baseline != nil {
		if err := m.Baseline.validate(m); err != nil {
			return fmt.Errorf("baseline: %w", err)
		}
	}
	return nil
}

func (m *Model) validateKind() (err error) {
	switch {
	case (m.Tree == nil) == (m.Network == nil):
		return errors.New("a model has either a tree or a network")
	case m.Network != nil:
		if err = m.Network.validate(m); err != nil {
			return fmt.Errorf("network: %w", err)
		}
	case len(m.Tasks) != 1:
		return fmt.Errorf("tasks: a tree has one, not %d", len(m.Tasks))
	default:
		if err = m.Tree.validate(m); err != nil {
			return fmt.Errorf("tree: %w", err)
		}
	}
	return nil
}

func (m *Model) validateFallback() error {
	if m.Flow == nil {
		return errors.New("only a flow model has one")
	}
	if err := m.Fallback.validate(m); err != nil {
		return err
	}
	for i, used := range m.Fallback.UsedFeatures(len(m.Features)) {
		if used && m.Features[i].Flow != nil {
			return fmt.Errorf("it tests the flow feature %q", m.Features[i].Name)
		}
	}
	return nil
}

func (m *Model) validateFeatures() error {
	if len(m.Features) == 0 || len(m.Features) > MaxFeatures {
		return fmt.Errorf("features: there are %d; a model has 1 to %d", len(m.Features), MaxFeatures)
	}
	seen := names{}
	for i, f := range m.Features {
		if err := seen.add(f.Name); err != nil {
			return fmt.Errorf("feature %d: %w", i, err)
		}
		if err := f.validate(m); err != nil {
			return fmt.Errorf("feature %d (%q): %w", i, f.Name, err)
		}
	}
	return nil
}

func (f Feature) validate(m *Model) error {
	switch {
	case f.Bits < 1 || f.Bits > 32:
		return fmt.Errorf("%d bits; a feature has 1 to 32", f.Bits)
	case f.Header != "" && f.Flow != nil:
		return errors.New("it has both a header and a flow source")
	case f.Flow != nil && m.Flow == nil:
		return errors.New(`it is a flow statistic, but the model has no "flow"`)
	case f.Header != "" && f.Header.Index() < 0:
		return fmt.Errorf("unknown header field %.40q; coppice features lists them", f.Header)
	case f.Header != "" && f.Header.Bits() != f.Bits:
		return fmt.Errorf("%d bits, but %s has %d", f.Bits, f.Header, f.Header.Bits())
	case f.Scale != nil:
		return f.Scale.validate(f.Bits)
	}
	return nil
}

func (m *Model) validateTasks() error {
	if len(m.Tasks) == 0 || len(m.Tasks) > MaxTasks {
		return fmt.Errorf("tasks: there are %d; a model has 1 to %d", len(m.Tasks), MaxTasks)
	}
	for i, task := range m.Tasks {
		if len(task.Classes) == 0 || len(task.Classes) > MaxClasses {
			return fmt.Errorf("task %d: %d classes; a task has 1 to %d", i, len(task.Classes), MaxClasses)
		}
		if len(task.Name) > MaxNameBytes {
			return fmt.Errorf("task %d: its name is over the limit of %d bytes", i, MaxNameBytes)
		}
		seen := names{}
		for class, name := range task.Classes {
			if err := seen.add(name); err != nil {
				return fmt.Errorf("task %d, class %d: %w", i, class, err)
			}
		}
	}
	return nil
}

type names map[string]bool

func (seen names) add(name string) error {
	switch {
	case name == "" || len(name) > MaxNameBytes || !utf8.ValidString(name):
		return fmt.Errorf("a name is 1 to %d bytes of UTF-8", MaxNameBytes)
	case seen[name]:
		return fmt.Errorf("the name %q is used twice", name)
	}
	seen[name] = true
	return nil
}

func (t *Tree) validate(m *Model) error {
	size := len(t.Nodes)
	switch {
	case size == 0:
		return errors.New("it has no nodes")
	case size > MaxNodes:
		return errTooManyNodes
	case t.Classes != len(m.Tasks[0].Classes):
		return fmt.Errorf("it has %d classes, but the task names %d", t.Classes, len(m.Tasks[0].Classes))
	case size*t.Classes > MaxCounts:
		return errTooManyCounts
	}
	if err := t.validateLinks(m.Features); err != nil {
		return err
	}
	if err := t.validateCounts(t.Counts); err != nil {
		return fmt.Errorf("counts: %w", err)
	}
	if t.HeldOut != nil {
		if err := t.validateCounts(t.HeldOut); err != nil {
			return fmt.Errorf("held_out: %w", err)
		}
	}
	return nil
}

func (t *Tree) validateLinks(features []Feature) error {
	hasParent := make([]bool, len(t.Nodes))
	for i, node := range t.Nodes {
		switch {
		case i > 0 && !hasParent[i]:
			return fmt.Errorf("node %d: it is no earlier node's child", i)
		case node.IsLeaf():
			continue
		case node.Feature < 0 || int(node.Feature) >= len(features):
			return fmt.Errorf("node %d: it tests feature %d of %d", i, node.Feature, len(features))
		case node.Threshold > features[node.Feature].Max():
			feature := features[node.Feature]
			return fmt.Errorf("node %d: threshold %d does not fit the %d bits of %q", i, node.Threshold, feature.Bits, feature.Name)
		}
		for _, child := range [...]int32{node.Left, node.Right} {
			switch {
			case child < 0 || int(child) >= len(t.Nodes):
				return fmt.Errorf("node %d: its child %d is not among the %d nodes", i, child, len(t.Nodes))
			case int(child) <= i:
				return fmt.Errorf("node %d: its child %d does not come after it, as in a cycle", i, child)
			case hasParent[child]:
				return fmt.Errorf("node %d: its child %d already has a parent", i, child)
			}
			hasParent[child] = true
		}
	}
	return nil
}

func (t *Tree) validateCounts(counts []float64) error {
	if len(counts) != len(t.Nodes)*t.Classes {
		return fmt.Errorf("%d numbers, but %d nodes of %d classes need %d", len(counts), len(t.Nodes), t.Classes, len(t.Nodes)*t.Classes)
	}
	for i, count := range counts {
		if !(count >= 0 && count <= 1e18) {
			return fmt.Errorf("node %d: class %d has the count %v", i/t.Classes, i%t.Classes, count)
		}
	}
	for i, node := range t.Nodes {
		for class := 0; class < t.Classes && !node.IsLeaf(); class++ {
			own := counts[i*t.Classes+class]
			below := counts[int(node.Left)*t.Classes+class] + counts[int(node.Right)*t.Classes+class]
			// Exports round weighted counts.
			if math.Abs(own-below) > 0.01+1e-6*own {
				return fmt.Errorf("node %d: it counts %v of class %d, but its children count %v", i, own, class, below)
			}
		}
	}
	return nil
}
