package neural

import (
	"fmt"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

const wordBits = 32

// product is a layer as the switch sees it: sums to which each input adds a term.
type product struct {
	name    string
	sums    []sum
	sumBits int
	term    func(neuron, input int, level int32) int32
	bias    func(neuron int) int32
	// tied is how many of the words a tournament compares, and so puts in one group of containers.
	tied int
	// windows is set if each packet of a flow brings only some of the inputs.
	windows *windows
}

// none is a neuron whose value is zero.
const none = -1

// sum is (plus - minus) << shift, plus an offset. A last layer is linear, so it
// can give the differences that decide the class in place of the scores.
type sum struct {
	plus, minus int
	shift       int
	offset      int32
	// cut, if set, gives a further amount to take away, which settings can change.
	cut func(f *compiler.Filler) int32
}

func (s sum) of(neuron func(int) int32) int32 {
	var value int32
	if s.plus != none {
		value = neuron(s.plus)
	}
	if s.minus != none {
		value -= neuron(s.minus)
	}
	return value << s.shift
}

// constant is the sum's offset, with half its range added so that it is never negative.
func (s sum) constant(f *compiler.Filler, bits int) int32 {
	constant := s.offset + 1<<(bits-1)
	if s.cut != nil {
		constant -= s.cut(f)
	}
	return constant
}

func plainSums(count int) []sum {
	sums := make([]sum, count)
	for i := range sums {
		sums[i] = sum{plus: i, minus: none}
	}
	return sums
}

func productOf(n *model.Network, index int) product {
	pr := product{name: fmt.Sprint("layer", index), sumBits: model.MaxSumBits}
	if index == len(n.Layers) {
		far := n.Novelty.Far()
		pr.term = func(class, axis int, level int32) int32 { return -min(n.Novelty.Term(class, axis, level), far) }
		pr.bias = func(int) int32 { return 0 }
	} else {
		layer := &n.Layers[index]
		filters := len(layer.Neurons)
		pr.sumBits, pr.sums = layer.SumBits, plainSums(len(n.Tops(index+1)))
		pr.bias = func(neuron int) int32 { return layer.Neurons[neuron%filters].Bias }
		pr.term = func(neuron, input int, level int32) int32 {
			if at, reads := placeInWindow(layer, neuron, input); reads {
				return layer.Neurons[neuron%filters].Term(at, level)
			}
			return 0
		}
	}
	if index == n.Depth()-1 {
		r := readoutOf(n)
		pr.sums, pr.tied = r.sums, r.tiedWords()
	}
	return pr
}

// placeInWindow finds an input among those of one of a layer's outputs.
func placeInWindow(layer *model.Layer, output, input int) (at int, reads bool) {
	at = input - output/len(layer.Neurons)*layer.Stride
	return at, at >= 0 && at < layer.Window()
}

func (pr product) perWord() int { return wordBits / pr.sumBits }
func (pr product) words() int   { return (len(pr.sums) + pr.perWord() - 1) / pr.perWord() }

// pack lays a value for each sum side by side. A negative one borrows from its
// neighbour, but packing is linear, so all borrows are repaid once every sum is whole.
func (pr product) pack(value func(s sum) int32) []uint32 {
	words := make([]uint32, pr.words())
	for k, s := range pr.sums {
		words[k/pr.perWord()] += uint32(value(s)) << (wordBits - pr.sumBits*(k%pr.perWord()+1))
	}
	return words
}

func (pr product) packTerms(input int, level int32) []uint32 {
	term := func(neuron int) int32 { return pr.term(neuron, input, level) }
	return pr.pack(func(s sum) int32 { return s.of(term) })
}

func (pr product) packBias(f *compiler.Filler) []uint32 {
	return pr.pack(func(s sum) int32 { return s.of(pr.bias) + s.constant(f, pr.sumBits) })
}

// vector is a layer's sums in 32-bit fields, from the top of each word down.
// Each has half its range added, so its top bit says that it is not negative.
type vector struct {
	words         []string
	perWord, bits int
}

func (v vector) sum(k int) program.Ref {
	return program.Slice(v.words[k/v.perWord], wordBits-v.bits*(k%v.perWord+1), v.bits)
}

func (v vector) sign(k int) program.Ref {
	ref := v.sum(k)
	return program.Slice(ref.Name, ref.Low+ref.Bits-1, 1)
}
