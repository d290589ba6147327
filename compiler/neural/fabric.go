package neural

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/program"
	"coppice/model"
)

// The header in which sums travel between switches: the network's tag, the next
// layer, a verdict for each task, and the words of the widest hidden layer.
const (
	FabricShim      = "sums"
	FabricEtherType = 0x88b6
)

// Fields of a switch that holds a share of a network.
const (
	tagField  = "sums_tag"
	nextField = "sums_next"
	// trusted says that the header came, and by a port of the fabric.
	trusted = "sums_trusted"
	// toFabric says that the packet leaves by such a port, and hasRoom that it may do so with the header.
	toFabric = "to_fabric"
	hasRoom  = "sums_have_room"
)

// tagging is the key by which entries answer only to their own network's sums. An
// entry that is hit is then right for the packet even while its bank is being
// rewritten, and a miss stops the computation: no packet mixes two networks.
type tagging struct {
	key   program.Key
	value uint32
	// missed lists a flag for each lane.
	missed []string
}

// fabric declares a switch's share. Every layer reads the header and writes it
// back, so that a packet can enter at whichever layer it needs next.
type fabric struct {
	*Part
	shim            program.Shim
	verdicts, words []string
	tagging         *tagging
}

func (p *Part) declareShare() {
	f := &fabric{Part: p}
	f.declareHeader()
	p.b.Always(func() {
		f.declarePorts()
		f.declareBankChoice()
		p.b.When([]program.Condition{program.Is(program.Valid, 1)}, f.declareArrivals)
	})
	for _, layer := range p.net.Share.Layers {
		if layer == 0 {
			p.b.When([]program.Condition{program.Is(trusted, 0)}, func() { f.declareLayer(0) })
			continue
		}
		p.b.Always(func() {
			p.b.When([]program.Condition{program.Is(program.Valid, 1), program.Is(nextField, uint32(layer))}, func() { f.declareLayer(layer) })
		})
	}
	p.b.Always(f.declareDeparture)
}

func (f *fabric) declareHeader() {
	b := f.b
	for task := range f.net.Heads {
		f.verdicts = append(f.verdicts, b.Field(fmt.Sprint("sums_verdict", task), 16))
	}
	for layer := range f.net.Depth() - 1 {
		for len(f.words) < productOf(f.net, layer).words() {
			f.words = append(f.words, b.Field(fmt.Sprint("sums_word", len(f.words)), wordBits))
		}
	}
	f.shim = program.Shim{
		Name: FabricShim, EtherType: FabricEtherType, Present: b.Field("has_sums", 1), Emit: b.Field("emit_sums", 1),
		Fields: slices.Concat([]string{b.Field(tagField, 32), b.Field(nextField, 16)}, f.verdicts, f.words),
	}
	if place := f.placeField(); place != "" {
		f.shim.Fields = append(f.shim.Fields, place)
	}
	b.Program.Shims = append(b.Program.Shims, f.shim)
	f.tagging = &tagging{key: program.Key{Field: program.Slice(tagField, 0, model.TagBits), Kind: program.Exact}, value: f.net.Tag()}
}

func set(field string, value uint32) program.Op {
	return program.Do(program.Set, field, program.Const(value))
}

// declareBankChoice lets a packet use the spare bank if only that holds its network.
// With the last layers updated first, packets of the old network are then still answered.
func (f *fabric) declareBankChoice() {
	var holds [2]string
	for bank := range holds {
		name := fmt.Sprint("bank", bank, "_has_tag")
		holds[bank] = f.b.Field(name, 1)
		f.applyInBank(bank, program.Table{
			Name: name + "_table", Keys: []program.Key{f.tagging.key}, Size: 2,
			Actions: []string{f.b.Action(program.Action{Name: "note_" + name, Ops: []program.Op{set(name, 1)}})},
		}, 1, func(*compiler.Filler) []program.Entry {
			return []program.Entry{{Match: []program.Match{{Value: f.tagging.value}}}}
		})
	}
	for bank := range holds {
		f.run(fmt.Sprint("use_bank", bank), []program.Op{set(compiler.Bank, uint32(bank))},
			program.Is(trusted, 1), program.Is(holds[bank], 1), program.Is(holds[1-bank], 0))
	}
}

// declareArrivals forgets a header that is not trusted, and acts on the verdicts in one that is.
func (f *fabric) declareArrivals() {
	f.b.Always(func() { f.run("forget_sums", []program.Op{set(nextField, 0)}, program.Is(trusted, 0)) })
	if !f.b.Model.ReadsFeatures() {
		f.b.Run(f.b.CountUnclassified("no_sums"), program.Is(trusted, 0))
	}
	f.tag = f.tagging
	f.b.When([]program.Condition{program.Is(nextField, uint32(f.net.Depth()))}, func() {
		for task, classes := range f.net.Heads {
			d := &decision{keys: []program.Ref{program.Whole(f.verdicts[task])}, ranks: [][]choice{nil}}
			for class := range classes {
				d.ranks[0] = append(d.ranks[0], choice{[]program.Match{{Value: uint32(class) + 1, Aux: model.MaxOf(16)}}, class})
			}
			f.declareVerdict(fmt.Sprint("relayed", task), task, d)
		}
	})
}

func (f *fabric) declareLayer(layer int) {
	var in vector
	if f.tag, f.tagging.missed = nil, nil; layer > 0 {
		before := productOf(f.net, layer-1)
		f.tag, in = f.tagging, vector{words: f.words, perWord: before.perWord(), bits: before.sumBits}
	}
	sums := f.declareLayers(layer, layer+1, in)
	var whole []program.Condition
	for _, flag := range f.tagging.missed {
		whole = append(whole, program.Is(flag, 0))
	}
	f.b.When(whole, func() { f.declareResult(layer, sums) })
}

// declareResult puts a layer's sums, or the last one's verdicts, into the header.
func (f *fabric) declareResult(layer int, sums vector) {
	store := program.Action{Name: fmt.Sprint("store_layer", layer), Ops: []program.Op{set(nextField, uint32(layer+1))}}
	if layer < f.net.Depth()-1 {
		for w, word := range sums.words {
			store.Ops = append(store.Ops, program.Do(program.Set, f.words[w], program.FieldOf(word)))
		}
	} else {
		for task := range f.net.Heads {
			f.declareVerdict(fmt.Sprint("task", task), task, f.decide(task, sums), f.verdicts[task])
		}
	}
	if layer > 0 {
		f.b.Run(store)
		return
	}
	store.Params = []program.Param{{Name: "tag", Bits: 32}}
	store.Ops = append(store.Ops, program.Do(program.Set, tagField, program.ParamOf("tag")))
	if place := f.placeField(); place != "" {
		store.Ops = append(store.Ops, program.Do(program.Set, place, program.FieldOf(flow.Place)))
	}
	if f.net.Depth() > 1 {
		for _, verdict := range f.verdicts {
			store.Ops = append(store.Ops, set(verdict, 0))
		}
	}
	f.applyConstants("start_sums", store, func(*compiler.Filler, int) int32 { return int32(f.tagging.value) })
}

// missAction flags a miss in a lane of a tagged layer.
func (p *Part) missAction(lane int) string {
	flag := p.b.Field(fmt.Sprint("lane", lane, "_missed"), 1)
	if !slices.Contains(p.tag.missed, flag) {
		p.tag.missed = append(p.tag.missed, flag)
	}
	return p.b.Action(program.Action{Name: "note_" + flag, Ops: []program.Op{set(flag, 1)}})
}
