// Package prefix turns intervals of a field into ternary matches.
package prefix

import (
	"iter"
	"math/bits"

	"coppice/compiler/program"
	"coppice/model"
)

// Span is the values from Low to High, both included.
type Span struct{ Low, High uint32 }

// Whole is the span of all values of a width.
func Whole(width int) Span { return Span{High: model.MaxOf(width)} }

// Within is the part of the span that is also in another, which it must overlap.
func (s Span) Within(other Span) Span { return Span{max(s.Low, other.Low), min(s.High, other.High)} }

// Overlaps reports whether the spans share a value.
func (s Span) Overlaps(other Span) bool { return s.Low <= other.High && other.Low <= s.High }

// Ternary matches a span that is a prefix, in a field of the given width.
func (s Span) Ternary(width int) program.Match {
	return program.Match{Value: s.Low, Aux: model.MaxOf(width) &^ (s.High - s.Low)}
}

// Range matches any span in a range key.
func (s Span) Range() program.Match { return program.Match{Value: s.Low, Aux: s.High} }

// Expand yields the fewest disjoint prefixes that make up the span.
func (s Span) Expand() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for low, end := uint64(s.Low), uint64(s.High)+1; low < end; {
			size := uint64(1) << min(bits.TrailingZeros64(low), bits.Len64(end-low)-1)
			if !yield(Span{uint32(low), uint32(low + size - 1)}) {
				return
			}
			low += size
		}
	}
}
