package resources

import (
	"coppice/compiler/program"
	"coppice/model"
)

// LateSource reports whether Tofino's parser cannot supply a source, because its
// bits need shifting. The host then computes it in the first stage.
func LateSource(p *program.Program, source model.Source) bool {
	return source == model.Time || source == model.DSCP && p.Packets.IPv6
}

func (x *index) newSet() fieldSet { return make(fieldSet, ceilDiv(len(x.Fields), 64)) }

func (p *placer) lateSources() fieldSet {
	late := p.newSet()
	for i := range p.Fields {
		if p.chip.Hardware() && LateSource(p.Program, p.Fields[i].Source) {
			late.add(i)
		}
	}
	return late
}

func (x *index) setOf(names ...string) fieldSet {
	set := x.newSet()
	for _, name := range names {
		if field, declared := x.fields[name]; declared {
			set.add(field)
		}
	}
	return set
}

// verdictFields is what the host's tables read after the classifier. Digest and
// echoed fields are not among them: the deparser takes those as they are.
func (x *index) verdictFields() fieldSet {
	names := []string{program.Policy, program.PolicyArg, program.Exempt, program.SendDigest, program.Forward, program.EgressPort, program.Echo}
	if x.Loops() {
		for _, condition := range x.AgainWhen() {
			names = append(names, condition.Field.Name)
		}
		names = append(names, x.Loop.Keep...)
	}
	for _, shim := range x.Shims {
		if shim.Emit != "" {
			names = append(append(names, shim.Emit), shim.Fields...)
		}
	}
	return x.setOf(names...)
}

// wordBytes is the size of a header that holds each field in 8, 16 or 32 bits.
func (x *index) wordBytes(names []string) int {
	bytes := 0
	for _, name := range names {
		bytes += model.WordBits(x.field(name).Bits) / 8
	}
	return bytes
}
