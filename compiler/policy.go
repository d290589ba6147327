package compiler

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"coppice/compiler/program"
	"coppice/model"
)

// Policy is what happens to a class's packets: "count", "drop", "dscp=N" or "port=N".
type Policy string

func (p Policy) parse() (kind, arg uint32, err error) {
	name, value, hasValue := strings.Cut(strings.ToLower(string(p)), "=")
	number, err := strconv.ParseUint(strings.TrimSpace(value), 10, 32)
	switch name = strings.TrimSpace(name); {
	case name == "count" && !hasValue:
		return program.PolicyCount, 0, nil
	case name == "drop" && !hasValue:
		return program.PolicyDrop, 0, nil
	case name == "dscp" && err == nil && number < 64:
		return program.PolicyDSCP, uint32(number), nil
	case name == "port" && err == nil && number <= maxPort:
		return program.PolicyPort, uint32(number), nil
	}
	return 0, 0, fmt.Errorf("the policy %q is none of count, drop, dscp=0..63 and port=0..%d", p, maxPort)
}

// Enforces reports whether the plan applies the settings' policies. Below the
// quality floor, or in a bare program, it only counts.
func (p *Plan) Enforces(settings Settings) bool {
	return !p.Frame.Bare && p.Quality >= settings.QualityFloor
}

const exemptTable = "exempt_prefixes"

// addressWords returns the words that the model's packets use of an address.
func addressWords(packets model.Packets, words ...model.Source) []model.Source {
	if packets.IPv6 {
		return words
	}
	return words[3:]
}

func (b *Builder) declareExempt() {
	table := program.Table{Name: exemptTable, Size: 4 * MaxExempt}
	sources := slices.Concat(
		addressWords(b.Model.Packets, model.SrcAddr0, model.SrcAddr1, model.SrcAddr2, model.SrcAddr3),
		addressWords(b.Model.Packets, model.DstAddr0, model.DstAddr1, model.DstAddr2, model.DstAddr3))
	if b.Model.Packets.IPv6 {
		sources = append(sources, model.IsIPv6)
	}
	for _, source := range sources {
		table.Keys = append(table.Keys, program.Key{Field: program.Whole(b.Source(source)), Kind: program.Ternary})
	}
	table.Actions = []string{b.Action(flagAction("exempt_packet", b.Field(program.Exempt, 1)))}
	b.Apply(table)
}

func (f *Filler) fillExempt() {
	packets, seen := f.Model.Packets, map[netip.Prefix]bool{}
	words := len(addressWords(packets, make([]model.Source, 4)...))
	for _, prefix := range f.Settings.Exempt {
		prefix = prefix.Masked()
		isIPv6 := prefix.Addr().Is6()
		if seen[prefix] || isIPv6 && !packets.IPv6 {
			continue
		}
		seen[prefix] = true
		address, anyAddress := prefixMatch(prefix)[4-words:], make([]program.Match, words)
		var version []program.Match
		if packets.IPv6 {
			version = []program.Match{{Aux: 1}}
			if isIPv6 {
				version[0].Value = 1
			}
		}
		f.Add(exemptTable, program.Entry{Match: slices.Concat(address, anyAddress, version), Priority: 1})
		if prefix.Bits() > 0 {
			f.Add(exemptTable, program.Entry{Match: slices.Concat(anyAddress, address, version), Priority: 1})
		}
	}
}

// prefixMatch matches a prefix in the four words of an address.
func prefixMatch(prefix netip.Prefix) []program.Match {
	match, address := make([]program.Match, 4), prefix.Addr().AsSlice()
	for word := range len(address) / 4 {
		length := min(32, max(0, prefix.Bits()-32*word))
		match[4-len(address)/4+word] = program.Match{Value: binary.BigEndian.Uint32(address[4*word:]), Aux: ^model.MaxOf(32 - length)}
	}
	return match
}
