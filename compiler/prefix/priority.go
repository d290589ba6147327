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
	blocks := blockSignatures(signs)
	for i := len(list) - 1; i >= 0; i-- {
		entry, sign := &list[i], signs[i]
		entry.Priority = 1
		for block := i / blockSize; block < len(blocks); block++ {
			if sign.excludes(blocks[block]) {
				continue
			}
			for j, end := max(i+1, block*blockSize), min(len(list), (block+1)*blockSize); j < end; j++ {
				if !sign.excludes(signs[j]) && list[j].Priority >= entry.Priority && mustOutrank(entry, &list[j], keys) {
					entry.Priority = list[j].Priority + 1
				}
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

func (s signature) excludes(other signature) bool {
	return (s.value^other.value)&s.mask&other.mask != 0
}

// Neighbours in a list come from one sub-tree, so the bits that they all ask for rule out a whole block of them.
const blockSize = 16

func blockSignatures(signs []signature) (blocks []signature) {
	for block := range slices.Chunk(signs, blockSize) {
		common := block[0]
		for _, sign := range block {
			common.mask &= sign.mask &^ (sign.value ^ common.value)
		}
		blocks = append(blocks, common)
	}
	return blocks
}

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
