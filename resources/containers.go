package resources

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"coppice/compiler/program"
	"coppice/model"
)

// hostContainers is what is set aside for the host's headers and metadata.
var hostContainers = [3]int{12, 12, 8}

// stageSet has a bit for each stage.
type stageSet uint32

// checkContainers counts the PHV containers in use at once. Fields whose lives
// do not overlap can share one.
func (p *placer) checkContainers() error {
	lives := p.lives()
	if err := p.checkGroups(lives); err != nil {
		return err
	}
	if p.Loops() {
		// Among the branches of several rounds, the P4 compiler seldom lets wide fields share a container.
		for i, life := range lives {
			if life != 0 && p.Fields[i].Bits > 16 {
				lives[i] = ^stageSet(0)
			}
		}
	}
	for stage := range p.layout.ChipStages {
		var used [3]int
		narrowBits := 0
		for i, life := range lives {
			switch width := p.Fields[i].Bits; {
			case life>>stage&1 == 0:
			case width < 8:
				narrowBits += width
			default:
				used[bits.Len(uint(model.WordBits(width)/16))]++
			}
		}
		used[0] += ceilDiv(narrowBits, 4) // such fields pack poorly
		for size, count := range used {
			p.layout.Containers[size] = max(p.layout.Containers[size], count)
			if free := p.chip.Containers[size] - hostContainers[size]; count > free {
				return &FitError{"", Containers, fmt.Sprintf("stage %d needs %d of %d bits, and %d are free", stage, count, 8<<size, free)}
			}
		}
	}
	return nil
}

// lives gives the stages during which each field holds a value.
func (p *placer) lives() []stageSet {
	lives := make([]stageSet, len(p.Fields))
	for i := range p.units {
		u := &p.units[i]
		for word := range u.reads {
			for set := u.reads[word] | u.writes[word]; set != 0; set &= set - 1 {
				lives[64*word+bits.TrailingZeros64(set)] |= 1<<u.First | 1<<u.Last
			}
		}
	}
	parsed, deparsed := p.edgeFields()
	for i, life := range lives {
		if life != 0 && (parsed.has(i) || p.Fields[i].FromHost()) {
			life |= 1
		}
		if deparsed.has(i) {
			life |= 1 << (p.chip.Stages - 1)
		}
		if life != 0 {
			lives[i] = 1<<bits.Len32(uint32(life)) - life&-life
		}
	}
	return lives
}

// edgeFields returns the fields that the host's parser sets and those that its deparser needs.
func (x *index) edgeFields() (parsed, deparsed fieldSet) {
	carried := append([]string(nil), x.Loop.Keep...)
	for _, shim := range x.Shims {
		carried = append(carried, shim.Fields...)
	}
	return x.setOf(carried...), x.setOf(append(append(carried, x.Echo...), x.Digest...)...)
}

// checkGroups makes sure that fields tied together by operations fit one PHV group.
func (p *placer) checkGroups(lives []stageSet) error {
	written := p.newSet()
	for i := range p.units {
		for word, set := range p.units[i].writes {
			written[word] |= set
		}
	}
	for _, group := range p.tiedFields() {
		if len(group) <= p.chip.GroupWriters {
			continue
		}
		for stage := range p.layout.ChipStages {
			var names []string
			writers := 0
			for _, field := range group {
				if lives[field]>>stage&1 == 0 {
					continue
				}
				if names = append(names, p.Fields[field].Name); written.has(field) {
					writers++
				}
				if f := &p.Fields[field]; f.Bits%8 != 0 && slices.Contains(p.Digest, f.Name) {
					names, writers = append(names, "its copy for the digest"), writers+1
				}
			}
			if len(names) > GroupContainers || writers > p.chip.GroupWriters {
				return &FitError{"", Containers, fmt.Sprintf("operations tie together %s in stage %d, but a PHV group has %d containers, %d of them with an ALU",
					strings.Join(names, ", "), stage, GroupContainers, p.chip.GroupWriters)}
			}
		}
	}
	return nil
}

// tiedFields joins each field with those that it is computed from. It leaves out
// those under a byte, which can share a container, unless the parser sets them.
func (x *index) tiedFields() [][]int {
	parent := make([]int, len(x.Fields))
	for i := range parent {
		parent[i] = i
	}
	root := func(field int) int {
		for parent[field] != field {
			parent[field] = parent[parent[field]]
			field = parent[field]
		}
		return field
	}
	for i := range x.Actions {
		for j := range x.Actions[i].Ops {
			op := &x.Actions[i].Ops[j]
			for k := range op.Args {
				if source := op.Args[k].Field.Name; source != "" && usesALU(op) {
					parent[root(x.fields[source])] = root(x.fields[op.Dst.Name])
				}
			}
		}
	}
	groups := make([][]int, len(parent))
	for field := range parent {
		if x.Fields[field].Bits >= 8 || x.Fields[field].Source != "" {
			groups[root(field)] = append(groups[root(field)], field)
		}
	}
	return groups
}

func usesALU(op *program.Op) bool { return op.Object == "" && !hashes(op.Kind) }
