package neural

import (
	"fmt"
	"reflect"
	"slices"

	"coppice/model"
	"coppice/resources"
)

// ShapeName is the name under which a program holds its Mapping.
const ShapeName = "network"

// Mapping holds the choices that, with a network's widths, decide a program's shape.
type Mapping struct {
	Arithmetic bool `json:"arithmetic,omitempty"`
	// Lanes is the most inputs of a layer that are looked up at once.
	Lanes int `json:"lanes,omitempty"`
	// Pairs lets one table read two levels, where they are narrow enough.
	Pairs bool `json:"pairs,omitempty"`
	// HeadStart looks up some features for both banks in the stage that finds the live one.
	HeadStart bool `json:"head_start,omitempty"`
	// Stream runs a convolution packet by packet, with running sums for each flow.
	Stream bool `json:"stream,omitempty"`
	// Cuts lists the layers that begin another round.
	Cuts []int `json:"cuts,omitempty"`
	// Group is how many containers the chip lets operations tie together, or zero for any number.
	Group int `json:"group,omitempty"`
	// InputRows is the most entries that one feature's map may take.
	InputRows int `json:"input_rows"`
}

// Rounds is the number of passes that every classified packet takes.
func (m Mapping) Rounds() int { return len(m.Cuts) + 1 }

// Name describes the mapping in a few words.
func (m Mapping) Name() string {
	if m.Arithmetic {
		return "arithmetic"
	}
	name := fmt.Sprintf("look-up, %d lanes", m.Lanes)
	if m.Lanes == 1 {
		name = "look-up, 1 lane"
	}
	if m.Pairs {
		name += ", pairs"
	}
	if m.HeadStart {
		name += ", head start"
	}
	if m.Stream {
		name += ", packet by packet"
	}
	return name
}

// Mappings lists the ways to run a model's network on a chip: fewest rounds first,
// and then those that ask least of a stage. A convolution goes packet by packet only
// if it does not fit whole, since an update then costs the flows under way their verdicts.
func Mappings(m *model.Model, chip resources.Chip, mostRounds int) (mappings []Mapping) {
	n, rows := m.Network, InputRows(m)
	add := func(stream bool, cuts []int) {
		if chip.Hardware() && mostWords(n, stream) > busWords {
			return
		}
		for _, mapping := range lookupMappings(m) {
			mapping.Stream, mapping.Cuts, mapping.Group, mapping.InputRows = stream, cuts, chip.GroupWriters, rows
			mappings = append(mappings, mapping)
		}
	}
	if n.Share != nil {
		mostRounds = 1
	} else if !chip.Hardware() {
		mappings = append(mappings, Mapping{Arithmetic: true, InputRows: rows})
	}
	for _, cuts := range evenCuts(n.Depth(), mostRounds) {
		if add(false, cuts); cuts == nil && canStream(m) {
			add(true, nil)
		}
	}
	return mappings
}

// mostWords is the size of the widest layer's sums.
func mostWords(n *model.Network, stream bool) (most int) {
	for index := range n.Depth() {
		if stream && index == 0 {
			most = filterProduct(&n.Layers[0]).words()
		} else {
			most = max(most, productOf(n, index).words())
		}
	}
	return most
}

func lookupMappings(m *model.Model) []Mapping {
	n := m.Network
	canPair := n.Share == nil && slices.ContainsFunc(n.Layers, func(l model.Layer) bool { return l.Bits > 0 && l.Bits <= PairBits })
	mappings := []Mapping{{Lanes: 1}, {Lanes: 2}, {Lanes: 3}, {Lanes: 4}, {Lanes: 8}}
	if canPair {
		mappings = append(mappings, Mapping{Lanes: 2, Pairs: true}, Mapping{Lanes: 4, Pairs: true}, Mapping{Lanes: 8, Pairs: true})
	}
	if m.Flow == nil && n.Share == nil {
		mappings = append(mappings, Mapping{Lanes: 4, Pairs: canPair, HeadStart: true}, Mapping{Lanes: 8, Pairs: canPair, HeadStart: true})
	}
	return mappings
}

// evenCuts shares layers out over one round and more, with any odd layers last and first.
func evenCuts(depth, mostRounds int) [][]int {
	var all [][]int
	for rounds := 1; rounds <= min(mostRounds, depth); rounds++ {
		for _, lean := range []int{0, rounds - 1} {
			var cuts []int
			for round := 1; round < rounds; round++ {
				cuts = append(cuts, (round*depth+lean)/rounds)
			}
			all = append(all, cuts)
		}
	}
	return slices.CompactFunc(all, slices.Equal)
}

// Suits reports whether a mapping, perhaps read from a device, is one that Mappings could give for a model.
func (m Mapping) Suits(other *model.Model) bool {
	return slices.ContainsFunc(Mappings(other, resources.Chip{}, m.Rounds()), func(usual Mapping) bool {
		usual.Group, usual.InputRows = m.Group, m.InputRows
		return reflect.DeepEqual(usual, m)
	})
}
