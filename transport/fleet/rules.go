package fleet

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// Target chooses switches: by name, else by labels, else all.
type Target struct {
	Switches []string `json:"switches,omitempty"`
	// Labels chooses the switches that have every one of them.
	Labels map[string]string `json:"labels,omitempty"`
}

// Matches reports whether the target chooses a switch.
func (t Target) Matches(name string, labels map[string]string) bool {
	if len(t.Switches) > 0 {
		return slices.Contains(t.Switches, name)
	}
	for key, want := range t.Labels {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

func (t Target) precedence() int {
	if len(t.Switches) > 0 {
		return math.MaxInt
	}
	return len(t.Labels)
}

func (t Target) String() string {
	if len(t.Switches) > 0 {
		return strings.Join(t.Switches, ",")
	}
	if len(t.Labels) == 0 {
		return "all"
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		pairs = append(pairs, key+"="+t.Labels[key])
	}
	return strings.Join(pairs, ",")
}

// Rule gives a value to some switches.
type Rule[T any] struct {
	Target Target `json:"target"`
	Value  T      `json:"value"`
}

// Rules are listed oldest first.
type Rules[T any] []Rule[T]

// Match returns the rule that holds for a switch, or nil. A name beats labels,
// more labels beat fewer, and among equals the newest wins.
func (rules Rules[T]) Match(name string, labels map[string]string) *Rule[T] {
	var best *Rule[T]
	for i := range rules {
		rule := &rules[i]
		if rule.Target.Matches(name, labels) && (best == nil || rule.Target.precedence() >= best.Target.precedence()) {
			best = rule
		}
	}
	return best
}

// With returns the rules with the target's own replaced by a new one.
func (rules Rules[T]) With(target Target, value T) Rules[T] {
	return append(rules.Without(target), Rule[T]{target, value})
}

// Without returns the rules less the one for the target's labels, or less its names.
func (rules Rules[T]) Without(target Target) Rules[T] {
	var kept Rules[T]
	for _, rule := range rules {
		if len(rule.Target.Switches) > 0 {
			rule.Target.Switches = slices.DeleteFunc(slices.Clone(rule.Target.Switches), func(name string) bool {
				return slices.Contains(target.Switches, name)
			})
			if len(rule.Target.Switches) == 0 {
				continue
			}
		} else if len(target.Switches) == 0 && maps.Equal(rule.Target.Labels, target.Labels) {
			continue
		}
		kept = append(kept, rule)
	}
	return kept
}
