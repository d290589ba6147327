package layers

import (
	"math/bits"

	"coppice/model"
)

// Tests is the set of comparisons that one cluster of a Compare layer makes.
type Tests struct {
	count int
	// list is sorted; an element has the feature in its high half and the threshold in its low.
	list [MaxSlots]uint64
}

func testOf(node model.Node) uint64 { return uint64(node.Feature)<<32 | uint64(node.Threshold) }

// Len is the number of comparisons.
func (t *Tests) Len() int { return t.count }

// Add adds a split's comparison. It reports false, and changes nothing, if no comparator is left.
func (t *Tests) Add(node model.Node) bool { return t.add(testOf(node)) }

// Merge adds another set's comparisons. After it reports false the set is of no use.
func (t *Tests) Merge(other *Tests) bool {
	for _, test := range other.list[:other.count] {
		if !t.add(test) {
			return false
		}
	}
	return true
}

func (t *Tests) add(test uint64) bool {
	at := 0
	for at < t.count && t.list[at] < test {
		at++
	}
	if at < t.count && t.list[at] == test {
		return true
	}
	if t.count == MaxSlots {
		return false
	}
	for i := t.count; i > at; i-- {
		t.list[i] = t.list[i-1]
	}
	t.list[at] = test
	t.count++
	return true
}

// run returns the feature of the comparison at start, and how many in a row are of it.
func (t *Tests) run(start int) (feature, length int) {
	feature, length = int(t.list[start]>>32), 1
	for start+length < t.count && int(t.list[start+length]>>32) == feature {
		length++
	}
	return feature, length
}

// Outcomes is the number of sign patterns that can occur, and so of entries.
func (t *Tests) Outcomes() int {
	outcomes := 1
	for start := 0; start < t.count; {
		_, length := t.run(start)
		outcomes, start = outcomes*(length+1), start+length
	}
	return outcomes
}

// Mixer finds a mix with comparators enough for a set of tests. For each
// feature and count, it holds a bit per mix that gives the feature that many.
type Mixer [][MaxSlots + 1]uint16

// NewMixer indexes a shape's mixes.
func NewMixer(mixes [][]int, features int) Mixer {
	mixer := make(Mixer, features)
	for i, mix := range mixes {
		counts := map[int]int{}
		for _, feature := range mix {
			counts[feature]++
			mixer[feature][counts[feature]] |= 1 << i
		}
	}
	return mixer
}

// Mix returns the first mix that serves the tests.
func (m Mixer) Mix(t *Tests) (mix int, ok bool) {
	serving := ^uint16(0)
	for start := 0; start < t.count; {
		feature, length := t.run(start)
		serving, start = serving&m[feature][length], start+length
	}
	return bits.TrailingZeros16(serving), serving != 0
}

func (p *Placement) testsOf(root int32, step int) (tests Tests) {
	p.walk(root, step, func(node int32) { tests.Add(p.Tree.Nodes[node]) }, nil)
	return tests
}
