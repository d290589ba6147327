package compiler

import (
	"slices"

	"coppice/compiler/program"
)

// Narrow adds conditions to the steps of all parts that are declared from now on.
func (b *Builder) Narrow(when ...program.Condition) { b.when = slices.Concat(b.when, when) }
