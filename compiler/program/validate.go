package program

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrInvalid is wrapped by every error about a malformed program.
var ErrInvalid = errors.New("invalid program")

// Limits on a program, all far above what a switch holds.
const (
	MaxNameLength = 64
	// MaxItems limits each of the program's lists.
	MaxItems = 8192
	// MaxParts limits the keys or actions of a table, the parameters or operations of an action, and the like.
	MaxParts = 512
	// MaxSize limits a table's entries and a counter's or register's cells.
	MaxSize = 1 << 22
	// MaxCells limits the cells of all counters and registers together.
	MaxCells = 1 << 25
	// MaxRounds is what the Round field can count.
	MaxRounds = 255
)

// reserved holds the words that P4 or its preprocessor takes, and those that generated P4 uses beside fields.
var reserved = strings.Fields(`abstract action bit bool break const continue control default defined else enum
	error exit extern false for header header_union if in inout int list match_kind meta out package packet parser
	pragma return select string struct switch table this transition true tuple typedef value_set varbit verify void`)

// contractBits gives the widths on which a host relies.
var contractBits = map[string]int{
	Valid: 1, Round: 8, Again: 1, Policy: 8, PolicyArg: 16, Exempt: 1, SendDigest: 1, Forward: 1, EgressPort: 9, Echo: 1,
}

// checker holds a program's names while it is validated.
type checker struct {
	*Program
	fields   map[string]*Field
	actions  map[string]*Action
	tables   map[string]*Table
	counters map[string]*Counter
	accesses map[string]*Register
}

// Validate reports the first way in which the program is malformed. What
// passes can be laid out, rendered and simulated without further checks.
func (p *Program) Validate() error {
	c := checker{Program: p}
	for _, check := range []func() error{
		c.declarations, c.eachField, c.eachRegister, c.eachAction, c.eachTable, c.eachStep, c.sharing, c.hooks,
	} {
		if err := check(); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	return nil
}

func checkName(name string) error {
	wellFormed := name != "" && len(name) <= MaxNameLength && name[0] >= 'a' && name[0] <= 'z' &&
		!strings.ContainsFunc(name, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' })
	if !wellFormed {
		return fmt.Errorf("%.80q is not a name of up to %d lower-case letters, digits and underscores", name, MaxNameLength)
	}
	return nil
}

// checkBareName is for the names that reach P4 without a prefix.
func checkBareName(name string) error {
	if slices.Contains(reserved, name) || strings.HasPrefix(name, "coppice_") {
		return fmt.Errorf("the name %q is reserved in P4", name)
	}
	return nil
}

// byName indexes a list whose names must be well formed and distinct.
func byName[T any](kind string, items []T, name func(*T) string) (map[string]*T, error) {
	if len(items) > MaxItems {
		return nil, fmt.Errorf("more than %d of %s", MaxItems, kind)
	}
	index := make(map[string]*T, len(items))
	for i := range items {
		key := name(&items[i])
		if err := checkName(key); err != nil {
			return nil, fmt.Errorf("%s %d: %w", kind, i, err)
		}
		if index[key] != nil {
			return nil, fmt.Errorf("%s %s is declared twice", kind, key)
		}
		index[key] = &items[i]
	}
	return index, nil
}

func (c *checker) declarations() error {
	var errs [6]error
	c.fields, errs[0] = byName("field", c.Fields, func(f *Field) string { return f.Name })
	c.actions, errs[1] = byName("action", c.Actions, func(a *Action) string { return a.Name })
	c.tables, errs[2] = byName("table", c.Tables, func(t *Table) string { return t.Name })
	c.counters, errs[3] = byName("counter", c.Counters, func(k *Counter) string { return k.Name })
	_, errs[4] = byName("register", c.Registers, func(r *Register) string { return r.Name })
	_, errs[5] = byName("shim", c.Shims, func(s *Shim) string { return s.Name })
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	for name, shape := range c.Shapes {
		if !json.Valid(shape) {
			return fmt.Errorf("shape %.80q is not JSON", name)
		}
	}
	return c.cells()
}

func checkSize(kind, name string, size int) error {
	if size < 1 || size > MaxSize {
		return fmt.Errorf("%s %s: size %d is not from 1 to %d", kind, name, size, MaxSize)
	}
	return nil
}

func (c *checker) cells() error {
	var total int64
	for _, counter := range c.Counters {
		if err := checkSize("counter", counter.Name, counter.Size); err != nil {
			return err
		}
		total += int64(counter.Size)
	}
	for _, register := range c.Registers {
		if err := checkSize("register", register.Name, register.Size); err != nil {
			return err
		}
		total += int64(register.Size)
	}
	if total > MaxCells {
		return fmt.Errorf("counters and registers have more than %d cells", MaxCells)
	}
	return nil
}

func (c *checker) eachField() error {
	for _, field := range c.Fields {
		if err := checkField(field); err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

func checkField(field Field) error {
	want, inContract := contractBits[field.Name]
	switch {
	case field.Bits < 1 || field.Bits > 32:
		return fmt.Errorf("%d bits is not from 1 to 32", field.Bits)
	case inContract && (field.Bits != want || field.Signed || field.Source != ""):
		return fmt.Errorf("the host expects %d unsigned bits with no source", want)
	case field.Source != "" && field.Source.Index() < 0:
		return fmt.Errorf("unknown source %.80q", field.Source)
	case field.Source != "" && field.Source.Bits() != field.Bits:
		return fmt.Errorf("it has %d bits, and its source %d", field.Bits, field.Source.Bits())
	}
	return checkBareName(field.Name)
}

// width checks a reference and returns the number of bits that it covers.
func (c *checker) width(ref Ref) (int, error) {
	field := c.fields[ref.Name]
	switch {
	case field == nil:
		return 0, fmt.Errorf("unknown field %.80q", ref.Name)
	case ref.Bits == 0 && ref.Low == 0:
		return field.Bits, nil
	case ref.Bits < 1 || ref.Low < 0 || ref.Bits > field.Bits || ref.Low > field.Bits-ref.Bits:
		return 0, fmt.Errorf("field %s has no %d bits from bit %d", ref.Name, ref.Bits, ref.Low)
	}
	return ref.Bits, nil
}

// FromHost reports whether the host supplies the field, which makes it read-only.
func (f *Field) FromHost() bool { return f.Source != "" || f.Name == Valid || f.Name == Round }

func checkFits(value uint32, bits int) error {
	if uint64(value)>>bits != 0 {
		return fmt.Errorf("%d does not fit in %d bits", value, bits)
	}
	return nil
}
