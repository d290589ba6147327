package traffic

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The columns of a table of flow labels. The first five make a pattern.
const (
	srcAddrColumn = iota
	dstAddrColumn
	srcPortColumn
	dstPortColumn
	protocolColumn
	startColumn
	endColumn
)

// FlowColumns lists the names that each column of a table of flow labels may have, the usual one first.
var FlowColumns = [...][]string{
	{"src_addr", "src_ip", "source_ip", "src", "source", "saddr"},
	{"dst_addr", "dst_ip", "destination_ip", "dst", "destination", "daddr"},
	{"src_port", "source_port", "sport"},
	{"dst_port", "destination_port", "dport", "dsport"},
	{"protocol", "proto"},
	{"start", "start_time", "stime"},
	{"end", "end_time", "ltime"},
}

var protocolNumbers = map[string]int32{"icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "icmpv6": 58, "ipv6-icmp": 58, "sctp": 132}

// pattern is a 5-tuple of which only the columns in the bit set given count.
type pattern struct {
	given     uint8
	addresses [2]netip.Addr
	numbers   [3]int32
}

func patternOf(key FlowKey, given uint8) pattern {
	p := pattern{given: given}
	for side, end := range [...]netip.AddrPort{key.Source(), key.Destination()} {
		if given>>(srcAddrColumn+side)&1 == 1 {
			p.addresses[side] = end.Addr()
		}
		if given>>(srcPortColumn+side)&1 == 1 {
			p.numbers[side] = int32(end.Port())
		}
	}
	if given>>protocolColumn&1 == 1 {
		p.numbers[protocolColumn-srcPortColumn] = int32(key.protocol)
	}
	return p
}

// labelRule labels what a pattern matches from start to end, both included, in Unix nanoseconds.
type labelRule struct {
	start, end int64
	classes    []int16
	line       int
}

// flowLabels labels flows, in either direction, by the rule that gives the most.
type flowLabels struct {
	path    string
	rules   map[pattern][]labelRule
	shapes  []uint8
	unknown []int16
}

// readFlowLabels returns nil if there is no path.
func readFlowLabels(path string, labellers []*labeller) (*flowLabels, error) {
	if path == "" {
		return nil, nil
	}
	var tasks []string
	for _, l := range labellers {
		tasks = append(tasks, l.task)
	}
	t, err := openTable(path, slices.Concat(tasks, slices.Concat(FlowColumns[:]...)))
	if err != nil {
		return nil, err
	}
	defer t.file.close()
	labelPlaces, err := t.columns(tasks)
	if err != nil {
		return nil, err
	}
	places, err := t.flowColumns()
	if err != nil {
		return nil, err
	}
	f := &flowLabels{path: path, rules: map[pattern][]labelRule{}, unknown: slices.Repeat([]int16{Missing}, len(tasks))}
	// Rules are few beside rows of features, so they are parsed in order, as their blocks are merged.
	_, err = readBlocks(t, func(b *block) (*block, error) { return b, nil }, func(b *block) error {
		return b.eachRow(func(row []string) error {
			p, rule, err := b.labelRule(row, places)
			for task := 0; task < len(labellers) && err == nil; task++ {
				rule.classes, err = labellers[task].appendClasses(rule.classes, row[labelPlaces[task]])
			}
			f.rules[p] = append(f.rules[p], rule)
			if !slices.Contains(f.shapes, p.given) {
				f.shapes = append(f.shapes, p.given)
			}
			return err
		})
	})
	return f, err
}

// flowColumns finds each of FlowColumns. The times may be absent, as -1.
func (t *table) flowColumns() (places [len(FlowColumns)]int, err error) {
	for i, names := range FlowColumns {
		named := slices.IndexFunc(names, func(name string) bool { return len(t.columnsNamed(name)) > 0 })
		if named < 0 && i >= startColumn {
			places[i] = -1
		} else if places[i], err = t.column(names[max(named, 0)]); err != nil {
			return places, err
		}
	}
	timed := slices.IndexFunc(t.header, func(name string) bool { return NameKey(name) == "timestamp" || NameKey(name) == "time" })
	if timed >= 0 && places[startColumn] < 0 && places[endColumn] < 0 {
		return places, fmt.Errorf("%s: column %q does not say how long a label holds: give the columns start and end", t.file.path, t.header[timed])
	}
	return places, nil
}

func (b *block) labelRule(row []string, places [len(FlowColumns)]int) (p pattern, rule labelRule, err error) {
	rule.start, rule.end = math.MinInt64, math.MaxInt64
	rule.line = b.line()
	for column, place := range places {
		if place < 0 {
			continue
		}
		cell := tidy(row[place])
		switch {
		case cell == "" || cell == "*":
			continue
		case column == startColumn:
			rule.start, _, err = parseMoment(cell)
		case column == endColumn:
			_, rule.end, err = parseMoment(cell)
		default:
			err = p.set(column, cell)
		}
		if err != nil {
			return p, rule, fmt.Errorf("%s: %.60q %w", b.place(place), cell, err)
		}
	}
	if rule.end < rule.start {
		err = fmt.Errorf("%s: the end is before the start", b.place(places[endColumn]))
	}
	return p, rule, err
}

func (p *pattern) set(column int, cell string) error {
	p.given |= 1 << column
	if column <= dstAddrColumn {
		address, err := netip.ParseAddr(cell)
		if p.addresses[column] = address.Unmap().WithZone(""); err != nil {
			return errors.New("is not an IP address; * stands for any")
		}
		return nil
	}
	value, ok := parseNumber(cell)
	if number, named := protocolNumbers[strings.ToLower(cell)]; named && column == protocolColumn {
		value, ok = float64(number), true
	}
	if !ok || value < 0 || value > math.MaxUint16 || value != math.Trunc(value) {
		return errors.New("is not the number of a port or protocol; * stands for any")
	}
	p.numbers[column-srcPortColumn] = int32(value)
	return nil
}

var dateEnd = regexp.MustCompile(`(\d)T`)

// parseMoment returns the first and last nanosecond that a time may stand for, given its digits.
func parseMoment(cell string) (first, last int64, err error) {
	cell = strings.Replace(cell, ",", ".", 1)
	whole, fraction, _ := strings.Cut(cell, ".")
	decimals := len(fraction) - len(strings.TrimLeft(fraction, "0123456789"))
	span := int64(math.Pow10(9 - min(decimals, 9)))
	if seconds, err := strconv.ParseUint(whole, 10, 33); err == nil && decimals == len(fraction) {
		part, _ := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
		first = int64(seconds)*1e9 + part
		return first, first + span - 1, nil
	}
	spaced := dateEnd.ReplaceAllString(cell, "$1 ")
	for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
		if at, err := time.Parse(time.DateTime+zone, spaced); err == nil {
			return at.UnixNano(), at.UnixNano() + span - 1, nil
		}
	}
	return 0, 0, errors.New("is not a time with its zone: write 2017-07-05T10:25:00-03:00, or seconds since 1970")
}

func (f *flowLabels) classesOf(key FlowKey, at time.Time) ([]int16, error) {
	var best, rival *labelRule
	most, now := -1, at.UnixNano()
	for _, given := range f.shapes {
		for reversed, direction := range [...]FlowKey{key, key.reversed()} {
			rules := f.rules[patternOf(direction, given)]
			for i := range rules {
				rule := &rules[i]
				// A rule with more columns wins, then one with times, then one in the flow's own direction.
				merit := 4*bits.OnesCount8(given) + 1 - reversed
				if rule.start != math.MinInt64 || rule.end != math.MaxInt64 {
					merit += 2
				}
				switch {
				case now < rule.start || now > rule.end || merit < most:
				case merit > most:
					best, rival, most = rule, nil, merit
				case !slices.Equal(rule.classes, best.classes):
					rival = rule
				}
			}
		}
	}
	switch {
	case best == nil:
		return f.unknown, nil
	case rival != nil:
		return nil, fmt.Errorf("%s: rows %d and %d label the flow from %v to %v at %s differently: narrow their times, or remove one",
			f.path, best.line, rival.line, key.Source(), key.Destination(), at.Format(time.RFC3339Nano))
	}
	return best.classes, nil
}
