package compiler

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"coppice/compiler/program"
	"coppice/model"
)

// exemptTables lists, for each table of exempt prefixes, the addresses that it
// matches, by their words. IPv6 gets a table an address, to keep the keys narrow.
func exemptTables(packets model.Packets) [][][]model.Source {
	if packets.IPv6 {
		return [][][]model.Source{
			{{model.SrcAddr0, model.SrcAddr1, model.SrcAddr2, model.SrcAddr3}},
			{{model.DstAddr0, model.DstAddr1, model.DstAddr2, model.DstAddr3}},
		}
	}
	return [][][]model.Source{{{model.SrcAddr3}, {model.DstAddr3}}}
}

func exemptTable(index int) string { return fmt.Sprint("exempt_prefixes_", index) }

func (b *Builder) declareExempt() {
	exempt := b.Action(flagAction("exempt_packet", b.Field(program.Exempt, 1)))
	for i, addresses := range exemptTables(b.Model.Packets) {
		table := program.Table{Name: exemptTable(i), Actions: []string{exempt}, Size: 4 * MaxExempt}
		sources := slices.Concat(addresses...)
		if b.Model.Packets.IPv6 {
			sources = append(sources, model.IsIPv6)
		}
		for _, source := range sources {
			table.Keys = append(table.Keys, program.Key{Field: program.Whole(b.Source(source)), Kind: program.Ternary})
		}
		b.Apply(table)
	}
}

func (f *Filler) fillExempt() {
	seen := map[netip.Prefix]bool{}
	for _, prefix := range f.Settings.Exempt {
		if prefix = prefix.Masked(); !seen[prefix] {
			seen[prefix] = true
			f.exempt(prefix)
		}
	}
}

func (f *Filler) exempt(prefix netip.Prefix) {
	add := func(table int, match ...program.Match) {
		f.Add(exemptTable(table), program.Entry{Match: match, Priority: 1})
	}
	address, version := prefixMatch(prefix), program.Match{Aux: 1}
	if prefix.Addr().Is6() {
		version.Value = 1
	}
	switch {
	case f.Model.Packets.IPv6:
		add(0, append(address, version)...)
		add(1, append(address, version)...)
	case prefix.Addr().Is4():
		if add(0, address[3], program.Match{}); prefix.Bits() > 0 {
			add(0, program.Match{}, address[3])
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
