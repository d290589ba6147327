package program

import (
	"slices"

	"coppice/model"
)

// FieldIndex is the place of a field in Fields, or -1.
func (p *Program) FieldIndex(name string) int {
	return slices.IndexFunc(p.Fields, func(f Field) bool { return f.Name == name })
}

// TableIndex is the place of a table in Tables, or -1.
func (p *Program) TableIndex(name string) int {
	return slices.IndexFunc(p.Tables, func(t Table) bool { return t.Name == name })
}

// ActionIndex is the place of an action in Actions, or -1.
func (p *Program) ActionIndex(name string) int {
	return slices.IndexFunc(p.Actions, func(a Action) bool { return a.Name == name })
}

// CounterIndex is the place of a counter in Counters, or -1.
func (p *Program) CounterIndex(name string) int {
	return slices.IndexFunc(p.Counters, func(c Counter) bool { return c.Name == name })
}

// Width is the number of bits that a reference to a declared field covers.
func (p *Program) Width(ref Ref) int {
	if ref.Bits > 0 {
		return ref.Bits
	}
	return p.Fields[p.FieldIndex(ref.Name)].Bits
}

// Access returns a register access and its register, or nils.
func (p *Program) Access(name string) (*Register, *RegisterAccess) {
	for i := range p.Registers {
		register := &p.Registers[i]
		for j := range register.Accesses {
			if register.Accesses[j].Name == name {
				return register, &register.Accesses[j]
			}
		}
	}
	return nil, nil
}

// Reads reports whether the host must supply a source.
func (p *Program) Reads(source model.Source) bool {
	return slices.ContainsFunc(p.Fields, func(f Field) bool { return f.Source == source })
}
