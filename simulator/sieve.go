package simulator

import "math/bits"

// sieve finds the first matching row of a large group. For each value of each
// nibble of the key it has a bit per row that may match; a packet's sets are
// intersected, and the survivors are checked in order.
type sieve struct {
	// starts holds where each row's checks begin.
	starts  []int32
	nibbles []nibble
	// A set is summaryWords words, with a bit for each later word that is not zero, and then those words.
	sets                   []uint64
	summaryWords, setWords int
	// chosen is scratch space: where the packet's set for each nibble begins.
	chosen []int
}

type nibble struct {
	slot  uint32
	shift uint8
}

const nibbleValues = 16

func newSieve(checks []check, rows int) *sieve {
	words := (rows + 63) / 64
	s := &sieve{summaryWords: (words + 63) / 64}
	s.setWords = s.summaryWords + words
	places := map[nibble]int{}
	for at := int32(0); int(at) < len(checks); at = checks[at].next {
		for i := at; i < checks[at].next; i++ {
			s.exclude(&checks[i], len(s.starts), places)
		}
		s.starts = append(s.starts, at)
	}
	if len(s.nibbles) == 0 {
		return nil
	}
	s.invert(rows)
	s.chosen = make([]int, len(s.nibbles))
	return s
}

// exclude marks a row in the sets of the values that its check refuses.
func (s *sieve) exclude(c *check, row int, places map[nibble]int) {
	fixed := c.fixedBits()
	for shift := uint8(0); shift < 32; shift += 4 {
		mask := fixed >> shift % nibbleValues
		if mask == 0 {
			continue
		}
		n := nibble{c.slot, shift}
		place, known := places[n]
		if !known {
			place, places[n] = len(s.nibbles), len(s.nibbles)
			s.nibbles = append(s.nibbles, n)
			s.sets = append(s.sets, make([]uint64, nibbleValues*s.setWords)...)
		}
		for value := range nibbleValues {
			if (uint32(value)^c.low>>shift)&mask != 0 {
				s.sets[(place*nibbleValues+value)*s.setWords+s.summaryWords+row/64] |= 1 << (row % 64)
			}
		}
	}
}

// invert turns sets of refused rows into sets of possible ones, and sums them up.
func (s *sieve) invert(rows int) {
	for at := 0; at < len(s.sets); at += s.setWords {
		summary, words := s.sets[at:], s.sets[at+s.summaryWords:at+s.setWords]
		for i := range words {
			if words[i] ^= 1<<min(64, rows-64*i) - 1; words[i] != 0 {
				summary[i/64] |= 1 << (i % 64)
			}
		}
	}
}

func (s *sieve) lookup(checks []check, slots []uint32) int32 {
	for i, n := range s.nibbles {
		s.chosen[i] = (i*nibbleValues + int(slots[n.slot]>>(n.shift&31)%nibbleValues)) * s.setWords
	}
	for high := range s.summaryWords {
		for words := s.intersect(high); words != 0; words &= words - 1 {
			word := 64*high + bits.TrailingZeros64(words)
			for rows := s.intersect(s.summaryWords + word); rows != 0; rows &= rows - 1 {
				if start := s.starts[64*word+bits.TrailingZeros64(rows)]; rowMatches(checks, start, slots) {
					return checks[start].row
				}
			}
		}
	}
	return noRow
}

func (s *sieve) intersect(word int) uint64 {
	all, sets := ^uint64(0), s.sets[word:]
	for _, at := range s.chosen {
		if all &= sets[at]; all == 0 {
			break
		}
	}
	return all
}
