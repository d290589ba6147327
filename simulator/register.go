package simulator

import (
	"cmp"

	"coppice/compiler/program"
)

// pageCells is how many cells are allocated together, when first touched.
const pageCells = 256

type cell [2]uint32

type register struct {
	size  uint32
	pages []*[pageCells]cell
}

func (r *register) cell(index uint32) *cell {
	page := &r.pages[index/pageCells]
	if *page == nil {
		*page = new([pageCells]cell)
	}
	return &(*page)[index%pageCells]
}

func wordIndex(word program.Word) uint32 {
	if word == program.High {
		return 1
	}
	return 0
}

// access is a program.RegisterAccess.
type access struct {
	register    *register
	wordsAt     uint32
	subtract    alu
	tests       []test
	updates     []update
	result      place
	resultIsNew bool
	resultWhen  program.Guard
}

type test struct {
	left, minus, right place
	// holds is indexed by less, equal and greater.
	holds [3]bool
}

var comparisons = map[string][3]bool{
	"<": {true, false, false}, "<=": {true, true, false}, "==": {false, true, false},
	"!=": {true, false, true}, ">=": {false, true, true}, ">": {false, false, true},
}

type update struct {
	when program.Guard
	word uint32
	alu  alu
	a, b place
}

func (l *linker) linkRegister(spec *program.Register) {
	r := &register{size: uint32(spec.Size), pages: make([]*[pageCells]cell, (spec.Size+pageCells-1)/pageCells)}
	at := func(o program.Operand) place { return l.operand(o, nil) }
	for _, a := range spec.Accesses {
		linked := &access{
			register: r, wordsAt: l.wordsAt, subtract: newALU(program.Sub, spec.Bits, spec.Signed),
			result: at(a.Result), resultIsNew: a.ResultIsNew, resultWhen: cmp.Or(a.ResultWhen, program.Always),
		}
		for _, t := range a.Tests {
			linked.tests = append(linked.tests, test{at(t.Left), at(t.Minus), at(t.Right), comparisons[t.Compare]})
		}
		for _, u := range a.Updates {
			linked.updates = append(linked.updates, update{
				when: cmp.Or(u.When, program.Always), word: wordIndex(u.Word),
				alu: newALU(u.Kind, spec.Bits, spec.Signed), a: at(u.Args[0]), b: at(u.Args[len(u.Args)-1]),
			})
		}
		l.accesses[a.Name] = linked
	}
}

// on binds the access to the operand that chooses its cell.
func (a *access) on(index place) func([]uint32) uint32 {
	return func(slots []uint32) uint32 {
		if i := index.get(slots); i < a.register.size {
			return a.run(a.register.cell(i), slots)
		}
		return 0
	}
}

func (a *access) run(c *cell, slots []uint32) uint32 {
	copy(slots[a.wordsAt:], c[:])
	outcome := 0
	for i, t := range a.tests {
		left := a.subtract.compute(t.left.get(slots), t.minus.get(slots))
		if t.holds[1+cmp.Compare(a.subtract.number(left), a.subtract.number(t.right.get(slots)))] {
			outcome |= 1 << i
		}
	}
	for _, u := range a.updates {
		if u.when>>outcome&1 == 1 {
			c[u.word] = u.alu.compute(u.a.get(slots), u.b.get(slots))
		}
	}
	if a.resultWhen>>outcome&1 == 0 {
		return 0
	}
	if a.resultIsNew {
		copy(slots[a.wordsAt:], c[:])
	}
	return a.result.get(slots) & a.subtract.mask
}
