package model

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Quantity is a value that each packet of a flow has: a Source of up to 16 bits, or one of these.
type Quantity string

// The quantities that are not sources. A Gap or Change is taken from the packet
// before, among those of the statistic's Direction, so the first has none.
const (
	Length   = Quantity(IPLength)
	Gap      = Quantity("gap")       // ticks since the packet before; 0 if time ran backwards
	Change   = Quantity("change")    // absolute difference in length from the packet before
	Reversed = Quantity("direction") // 0 forward, 1 backward
	One      = Quantity("one")
)

// Relative reports whether the quantity compares a packet with the one before.
func (q Quantity) Relative() bool { return q == Gap || q == Change }

// Bits is the quantity's width, or 0 if it is unknown.
func (q Quantity) Bits() int {
	switch q {
	case Gap:
		return 32
	case Change:
		return 16
	case Reversed, One:
		return 1
	}
	if source := Source(q); source.Index() >= 0 && source.Bits() <= 16 {
		return source.Bits()
	}
	return 0
}

// Aggregate is how a statistic combines its packets' quantities.
type Aggregate string

// The aggregates. Over no packets Min is the largest value, and the others are 0.
const (
	Min  Aggregate = "min"
	Max  Aggregate = "max"
	Sum  Aggregate = "sum"  // stops at the largest value
	Mean Aggregate = "mean" // see MeanOf
	At   Aggregate = "at"   // the quantity of one packet: an element of a series
)

// Direction selects the packets of a flow that a statistic covers.
type Direction string

// The directions.
const (
	Both     Direction = ""
	Forward  Direction = "fwd"
	Backward Direction = "bwd"
)

// Statistic is a feature measured over a flow's first packets.
type Statistic struct {
	Of   Quantity  `json:"of"`
	Take Aggregate `json:"take"`
	// Packet is the place, from 1 and among both directions, of the packet that At takes.
	Packet    int       `json:"packet,omitempty"`
	Direction Direction `json:"direction,omitempty"`
}

// Bits is the width of the statistic's value.
func (s Statistic) Bits() int {
	width := s.Of.Bits()
	if s.Take != Sum && s.Take != Mean {
		return width
	}
	if width == 1 {
		return 8
	}
	return max(width, 16)
}

// Feature is the statistic as a model's feature.
func (s Statistic) Feature() Feature { return Feature{Name: s.String(), Bits: s.Bits(), Flow: &s} }

// Initial is the running value before any packet.
func (s Statistic) Initial() uint32 {
	if s.Take == Min {
		return MaxOf(s.Bits())
	}
	return 0
}

// Covers reports whether the packet at a place, from 1, adds to the statistic.
// The first packet of a direction adds to no Relative quantity either.
func (s Statistic) Covers(place int, backward bool) bool {
	return (s.Take != At || place == s.Packet) && (s.Direction == Both || backward == (s.Direction == Backward))
}

// Fold adds a packet's quantity to the running value. That of a Mean is its sum.
func (s Statistic) Fold(running, quantity uint32) uint32 {
	switch s.Take {
	case Min:
		return min(running, quantity)
	case Max:
		return max(running, quantity)
	case At:
		return quantity
	}
	return uint32(min(uint64(running)+uint64(quantity), uint64(MaxOf(s.Bits()))))
}

// MeanPrecision is the number of a sum's leading bits that an inexact mean reads.
const MeanPrecision = 5

// MeanOf divides as a switch can: exactly by a power of two, and otherwise
// within about 3%, by a table of the sum's leading bits. It rounds down.
func MeanOf(sum uint32, count int) uint32 {
	if count <= 0 {
		return 0
	}
	if dropped := bits.Len32(sum) - MeanPrecision; dropped > 0 && count&(count-1) != 0 {
		sum = sum>>dropped<<dropped | 1<<(dropped-1)
	}
	return sum / uint32(count)
}

func (s Statistic) known() bool {
	return s.Of.Bits() > 0 && slices.Contains([]Aggregate{Min, Max, Sum, Mean, At}, s.Take) &&
		slices.Contains([]Direction{Both, Forward, Backward}, s.Direction) &&
		s.Packet >= 0 && (s.Take == At) == (s.Packet > 0)
}

// usualNames are the names that people know some statistics by.
var usualNames = map[string]string{
	"one_sum": "packets", "gap_sum": "duration", "change_mean": "length_dev",
	"tcp_fin_sum": "fin_count", "tcp_syn_sum": "syn_count", "tcp_rst_sum": "rst_count",
	"tcp_psh_sum": "psh_count", "tcp_ack_sum": "ack_count", "tcp_urg_sum": "urg_count",
}

// String is the statistic's name, such as length_max, fwd_packets or gap_3.
func (s Statistic) String() string {
	name, take := string(s.Of), string(s.Take)
	if s.Of == Length {
		name = "length"
	}
	if s.Take == At {
		take = strconv.Itoa(s.Packet)
	}
	name += "_" + take
	if usual, ok := usualNames[name]; ok {
		name = usual
	}
	if s.Direction != Both {
		name = string(s.Direction) + "_" + name
	}
	return name
}

// ParseStatistic is the inverse of String.
func ParseStatistic(name string) (s Statistic, ok bool) {
	for _, direction := range []Direction{Forward, Backward} {
		if rest, found := strings.CutPrefix(name, string(direction)+"_"); found && s.Direction == Both {
			s.Direction, name = direction, rest
		}
	}
	for plain, usual := range usualNames {
		if name == usual {
			name = plain
		}
	}
	cut := strings.LastIndexByte(name, '_')
	if cut < 0 {
		return s, false
	}
	s.Of, s.Take = Quantity(name[:cut]), Aggregate(name[cut+1:])
	if s.Of == "length" {
		s.Of = Length
	}
	if place, err := strconv.Atoi(string(s.Take)); err == nil {
		s.Take, s.Packet = At, place
	}
	return s, s.known()
}
