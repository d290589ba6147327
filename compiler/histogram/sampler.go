package histogram

import (
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
)

const (
	samplerName  = "sampler"
	sampleEvery  = "sample_every"
	samplerCount = "sampler_count"
)

// Sampler is a compiler.Part that can send one packet in N to the agent, as a
// digest of its class, its features and its flow key. It is off until SampleEvery's
// entry is written, and each install turns it off. It needs the host's digest hook,
// and must be declared after any part that loops or computes features.
type Sampler struct {
	// Features holds the field of each feature, and Key the sources that tell flows apart. Declare sets them.
	Features []string       `json:"features"`
	Key      []model.Source `json:"key,omitempty"`
	// Room is how many bytes of the digest the features leave for the key.
	Room int `json:"room"`
}

// NewSampler returns a sampler for a chip, or false if the features overflow its digest.
// It leaves out the flow key if only that does not fit.
func NewSampler(m *model.Model, chip resources.ChipName) (Sampler, bool) {
	room := resources.DigestBytes
	if chip == resources.BMv2 {
		room = 8 * model.MaxFeatures
	}
	room -= classBytes
	for _, feature := range m.Features {
		room -= model.WordBits(feature.Bits) / 8
	}
	return Sampler{Room: room}, room >= 0
}

const classBytes = 2

// SamplerOf returns the sampler that a program has, if any.
func SamplerOf(p *program.Program) (Sampler, bool) { return compiler.ShapeOf[Sampler](p, samplerName) }

// Declare implements compiler.Part.
func (s Sampler) Declare(b *compiler.Builder) {
	digest := []string{program.Class(0)}
	include := func(field string) {
		if !slices.Contains(digest, field) {
			digest = append(digest, field)
		}
	}
	s.Features = make([]string, len(b.Model.Features))
	for feature := range b.Model.Features {
		s.Features[feature] = b.Feature(feature)
		include(s.Features[feature])
	}
	s.Key = flowKey(b.Model.Packets, s.Features, s.Room)
	for _, source := range s.Key {
		include(b.Source(source))
	}
	b.Program.Digest = digest
	b.Describe(samplerName, s)
	declareOneInN(b)
}

func flowKey(packets model.Packets, included []string, room int) []model.Source {
	key := []model.Source{model.SrcAddr3, model.DstAddr3, model.Protocol, model.SrcPort, model.DstPort}
	if packets.IPv6 {
		key = append(key, model.IsIPv6, model.SrcAddr0, model.SrcAddr1, model.SrcAddr2, model.DstAddr0, model.DstAddr1, model.DstAddr2)
	}
	for _, source := range key {
		if !slices.Contains(included, string(source)) {
			room -= model.WordBits(source.Bits()) / 8
		}
	}
	if room < 0 {
		return nil
	}
	return key
}

func declareOneInN(b *compiler.Builder) {
	every, count := program.FieldOf(b.Field(sampleEvery, 32)), program.Operand{Word: program.Low}
	b.Always(func() {
		b.Apply(program.Table{Name: samplerName, Size: 1, Actions: []string{b.Action(program.Action{
			Name: "set_sampling", Params: []program.Param{{Name: "every", Bits: 32}},
			Ops: []program.Op{program.Do(program.Set, sampleEvery, program.ParamOf("every"))},
		})}})
	})
	// The count runs from 1 to every.
	b.Program.Registers = append(b.Program.Registers, program.Register{
		Name: samplerCount, Size: 1, Bits: 32,
		Accesses: []program.RegisterAccess{{
			Name:  "count_to_sample",
			Tests: []program.Test{{Left: count, Compare: ">=", Right: every}, {Left: every, Compare: "!=", Right: program.Const(0)}},
			Updates: []program.Update{
				{When: program.First, Word: program.Low, Kind: program.Set, Args: []program.Operand{program.Const(1)}},
				{When: program.Always &^ program.First, Word: program.Low, Kind: program.Add, Args: []program.Operand{count, program.Const(1)}},
			},
			Result: program.Const(1), ResultWhen: program.First & program.Second,
		}},
	})
	b.Run(program.Action{Name: "choose_sample", Ops: []program.Op{{
		Kind: program.Access, Object: "count_to_sample",
		Dst: program.Whole(b.Field(program.SendDigest, 1)), Args: []program.Operand{program.Const(0)},
	}}}, oncePerPacket(b)...)
	if b.Program.Loop.Rounds > 1 {
		b.Loop(b.Program.Loop.Rounds, program.SendDigest)
	}
}

// Fill implements compiler.Part.
func (Sampler) Fill(f *compiler.Filler) {
	_, off := SampleEvery(f.Program, 0)
	f.Add(samplerName, off)
}

// SampleEvery returns the table and the entry that make a program's sampler take one packet in n, or none for zero.
func SampleEvery(p *program.Program, n uint32) (table int, entry program.Entry) {
	return p.TableIndex(samplerName), program.Entry{Args: []uint32{n}}
}
