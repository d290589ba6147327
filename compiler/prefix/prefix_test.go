package prefix

import (
	"math/rand/v2"
	"testing"

	"coppice/compiler/program"
)

func randomPieces(random *rand.Rand, width int) (pieces []Piece) {
	low := random.Uint32N(3)
	for value := low; value < 1<<width-1; value++ {
		if random.IntN(1<<width) < 3 {
			pieces, low = append(pieces, Piece{Span{low, value}, 1 + random.Int32N(3)}), value+1
		}
	}
	return append(pieces, Piece{Span{low, 1<<width - 1}, 1})
}

// leastWeight tries every piece, and none, at every prefix.
func leastWeight(span Span, pieces []Piece, outer int) int32 {
	below := func(outer int) int32 {
		if middle := span.Low + (span.High-span.Low)/2; span.Low < span.High {
			return leastWeight(Span{span.Low, middle}, pieces, outer) + leastWeight(Span{middle + 1, span.High}, pieces, outer)
		}
		for i, piece := range pieces {
			if piece.Overlaps(span) && i != outer {
				return 1000
			}
		}
		return 0
	}
	least := below(outer)
	for i, piece := range pieces {
		least = min(least, piece.Weight+below(i))
	}
	return least
}

func TestOptimalListIsRightAndLightest(t *testing.T) {
	const width = 4
	random := rand.New(rand.NewPCG(1, 1))
	var optimiser Optimiser
	for range 100 {
		pieces := randomPieces(random, width)
		var list []program.Entry
		weight := int32(0)
		for _, rule := range optimiser.List(Whole(width), pieces) {
			weight += pieces[rule.Piece].Weight
			list = append(list, program.Entry{Match: []program.Match{rule.Ternary(width)}, Action: int32(rule.Piece)})
		}
		if least := leastWeight(Whole(width), pieces, -1); weight != least {
			t.Fatalf("%v weighs %d, but %d would do", pieces, weight, least)
		}
		Prioritise(list, []program.Key{{Kind: program.Ternary}})
		for want, piece := range pieces {
			for value := piece.Low; value <= piece.High; value++ {
				var own, other int32
				for _, entry := range list {
					if match := entry.Match[0]; value&match.Aux == match.Value && int(entry.Action) == want {
						own = max(own, entry.Priority)
					} else if value&match.Aux == match.Value {
						other = max(other, entry.Priority)
					}
				}
				if own <= other {
					t.Fatalf("%v: value %d does not get piece %d from %v", pieces, value, want, list)
				}
			}
		}
	}
}

func TestOnlyConflictingOverlapsTakeAPriority(t *testing.T) {
	entry := func(span Span, action int32) program.Entry {
		return program.Entry{Match: []program.Match{span.Ternary(4)}, Action: action}
	}
	list := []program.Entry{entry(Span{1, 1}, 0), entry(Span{0, 3}, 1), entry(Span{8, 9}, 1), entry(Span{12, 13}, 2), entry(Span{0, 15}, 2)}
	Prioritise(list, []program.Key{{Kind: program.Ternary}})
	for i, want := range []int32{3, 2, 2, 1, 1} {
		if list[i].Priority != want {
			t.Errorf("entry %d has priority %d, want %d", i, list[i].Priority, want)
		}
	}
}
