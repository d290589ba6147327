package neural

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/program"
	"coppice/model"
)

// canStream reports whether a network is a convolution whose inputs are a flow's
// packets in order, each with the same series and the same maps.
func canStream(m *model.Model) bool {
	n, channels := m.Network, m.Network.Layers[0].Stride
	if channels == 0 || m.Flow == nil || n.Share != nil || len(n.Layers) < 2 || len(n.Inputs) != channels*m.Flow.Packets {
		return false
	}
	for i, in := range n.Inputs {
		first := n.Inputs[i%channels]
		s, series := m.Features[in.Feature].Flow, m.Features[first.Feature].Flow
		if s == nil || !flow.Follows(*s) || s.Packet != i/channels+1 || s.Of != series.Of || !slices.Equal(in.Edges, first.Edges) {
			return false
		}
	}
	return true
}

// declareStream runs the convolution once for each packet, and adds its share of
// the next layer to sums that the flow keeps. The work of a packet, and so the
// stages, then do not grow with the length of the series.
func (p *Part) declareStream() {
	state := flow.PerPacketIn(p.b)
	var sums vector
	p.b.Always(p.declareStreamTag)
	state.Each(func() {
		filtered := p.declareFilters(state)
		sums = p.declareRunningSums(state, filtered)
		// Sums begun by another network are worth nothing, so such a flow gets no verdict from this one.
		stale := state.Changed("stream_network", streamTag)
		p.run("stream_give_up", []program.Op{set(flow.Ready, 0)}, program.Is(stale, 1))
	})
	p.declareVerdicts(p.declareLayers(2, p.net.Depth(), sums))
}

const streamTag = "stream_tag"

func (p *Part) declareStreamTag() {
	note := program.Action{Name: "note_stream_tag", Params: params("tag", 1)}
	note.Ops = []program.Op{program.Do(program.Set, p.b.Field(streamTag, wordBits), program.ParamOf(note.Params[0].Name))}
	p.applyConstants("stream_tags", note, func(*compiler.Filler, int) int32 { return int32(p.net.Tag()) | 1<<model.TagBits })
}

// declareFilters looks up what this packet gives each filter at each place in the
// window. All but the last wait in registers for the packets that complete them.
func (p *Part) declareFilters(state flow.PerPacket) vector {
	conv := &p.net.Layers[0]
	var sources []source
	for channel, in := range p.net.Inputs[:conv.Stride] {
		sources = append(sources, p.featureSource(channel, state.Value(*p.b.Model.Features[in.Feature].Flow)))
	}
	pr := filterProduct(conv)
	all := p.declareLookup(pr, sources, vector{})
	places := slices.Collect(slices.Chunk(all.words, len(all.words)*conv.Stride/conv.Window()))
	for place, words := range places[:len(places)-1] {
		var add []program.Op
		for w, word := range words {
			state.Swap(fmt.Sprint("stream_place", place, "_word", w), word)
			next := places[place+1][w]
			add = append(add, program.Do(program.Add, next, program.FieldOf(next), program.FieldOf(word)))
		}
		p.run(fmt.Sprint("stream_add_place", place), add)
	}
	all.words = places[len(places)-1]
	return all
}

// filterProduct has whole words of sums for each place in the window. Only the last place has the biases.
func filterProduct(conv *model.Layer) product {
	filters, places := len(conv.Neurons), conv.Window()/conv.Stride
	pr := product{name: "filters", sumBits: conv.SumBits}
	for place := range places {
		for filter := range (filters + pr.perWord() - 1) / pr.perWord() * pr.perWord() {
			s := sum{plus: place*filters + filter, minus: none}
			if filter >= filters {
				s.plus = none
			}
			if place < places-1 {
				s.offset = -1 << (conv.SumBits - 1)
			}
			pr.sums = append(pr.sums, s)
		}
	}
	pr.term = func(neuron, channel int, level int32) int32 {
		return conv.Neurons[neuron%filters].Term(neuron/filters*conv.Stride+channel, level)
	}
	pr.bias = func(neuron int) int32 {
		if neuron/filters < places-1 {
			return 0
		}
		return conv.Neurons[neuron%filters].Bias
	}
	return pr
}

// declareRunningSums weighs the filters' outputs by the packet's place. Before the
// first window and after the last no entry matches, so nothing is added.
func (p *Part) declareRunningSums(state flow.PerPacket, filtered vector) vector {
	conv, pr := &p.net.Layers[0], productOf(p.net, 1)
	pr.windows = &windows{first: conv.Window() / conv.Stride, count: conv.Positions(len(p.net.Inputs)), inputs: len(conv.Neurons)}
	sums := p.declareLookup(pr, p.sumSources(conv, filtered, len(conv.Neurons)), filtered)
	for w, word := range sums.words {
		state.Total(fmt.Sprint("stream_sum_word", w), word)
	}
	return sums
}

// windows shares a product's inputs out over packets: count of them from the first, with so many inputs each.
type windows struct{ first, count, inputs int }

func atPlace(place int) program.Match { return program.Match{Value: uint32(place), Aux: 0xff} }

// placeField tells a cascade's verdict table how many packets have come. It is empty if all have.
func (p *Part) placeField() string {
	switch f := p.b.Model.Flow; {
	case f == nil || f.Earliest() == f.Packets:
		return ""
	case p.net.Share != nil:
		return p.b.Field("sums_place", 8)
	}
	return flow.Place
}

// awaitLastPacket holds back a decision's lowest rank, the late verdicts, until a flow has all its packets.
func (p *Part) awaitLastPacket(d *decision) {
	place := p.placeField()
	if place == "" {
		return
	}
	d.widen(program.Whole(place))
	var late []choice
	for _, c := range d.ranks[0] {
		for _, seen := range []int{p.b.Model.Flow.Packets, p.b.Model.Flow.Packets + 1} {
			late = append(late, choice{append(slices.Clone(c.match[:len(c.match)-1]), atPlace(seen)), c.class})
		}
	}
	d.ranks[0] = late
	if p.net.Share != nil {
		d.otherwise = p.b.Action(p.b.CountUnclassified("unsure"))
	} else {
		d.otherwise = p.b.Action(program.Action{Name: "await_late_verdict", Ops: []program.Op{set(flow.Ready, 0)}})
	}
}
