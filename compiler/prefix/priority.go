package prefix

import (
	"math/bits"
	"slices"

	"coppice/compiler/program"
)

// Prioritise gives a first-match list the fewest priority levels that keep its
// meaning: an entry outranks just the later ones that overlap it and act otherwise.
// Tofino's driver slows down badly with the number of levels.
func Prioritise(list []program.Entry, keys []program.Key) {
	signs := signatures(list, keys)
	for i := len(list) - 1; i >= 0; i-- {
		entry, sign := &list[i], signs[i]
		entry.Priority = 1
		for j, other := range signs[i+1:] {
			if (sign.value^other.value)&sign.mask&other.mask != 0 {
				continue
			}
			if later := &list[i+1+j]; later.Priority >= entry.Priority && mustOutrank(entry, later, keys) {
				entry.Priority = later.Priority + 1
			}
		}
	}
}

func mustOutrank(entry, later *program.Entry, keys []program.Key) bool {
	for k, key := range keys {
		if !overlap(key.Kind, entry.Match[k], later.Match[k]) {
			return false
		}
	}
	// A device takes two entries of one match and priority for a duplicate.
	return entry.Action != later.Action || !slices.Equal(entry.Args, later.Args) || slices.Equal(entry.Match, later.Match)
}

func overlap(kind program.MatchKind, a, b program.Match) bool {
	switch kind {
	case program.Ternary:
		return (a.Value^b.Value)&a.Aux&b.Aux == 0
	case program.Range:
		return Span{a.Value, a.Aux}.Overlaps(Span{b.Value, b.Aux})
	}
	return a.Value == b.Value
}

// signature packs up to 64 ternary bits of an entry, which rule out most overlaps in one test.
type signature struct{ value, mask uint64 }

func signatures(list []program.Entry, keys []program.Key) []signature {
	signs, free := make([]signature, len(list)), 64
	for k, key := range keys {
		var used uint32
		for i := 0; i < len(list) && key.Kind == program.Ternary; i++ {
			used |= list[i].Match[k].Aux
		}
		width := min(free, bits.Len32(used))
		free -= width
		for i := 0; i < len(list) && width > 0; i++ {
			match, dropped := list[i].Match[k], bits.Len32(used)-width
			signs[i].value = signs[i].value<<width | uint64(match.Value>>dropped)
			signs[i].mask = signs[i].mask<<width | uint64(match.Aux>>dropped)
		}
	}
	return signs
}
