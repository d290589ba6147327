package program

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Truth is the guard's truth table, with zero read as Always.
func (g Guard) Truth() Guard { return cmp.Or(g, Always) & Always }

// Operands lists all that the access reads.
func (a *RegisterAccess) Operands() []Operand {
	operands := []Operand{a.Result}
	for _, test := range a.Tests {
		operands = append(operands, test.Left, test.Minus, test.Right)
	}
	for _, update := range a.Updates {
		operands = append(operands, update.Args...)
	}
	return operands
}

func (c *checker) eachRegister() error {
	c.accesses = map[string]*Register{}
	for i := range c.Registers {
		if err := c.register(&c.Registers[i]); err != nil {
			return fmt.Errorf("register %s: %w", c.Registers[i].Name, err)
		}
	}
	return nil
}

func (c *checker) register(register *Register) error {
	if !wholeWord(register.Bits) {
		return fmt.Errorf("a word of %d bits is not 8, 16 or 32", register.Bits)
	}
	for i := range register.Accesses {
		access := &register.Accesses[i]
		if err := checkName(access.Name); err != nil {
			return err
		}
		if c.accesses[access.Name] != nil {
			return fmt.Errorf("access %s is declared twice", access.Name)
		}
		c.accesses[access.Name] = register
		if err := c.access(register, access); err != nil {
			return fmt.Errorf("access %s: %w", access.Name, err)
		}
	}
	return nil
}

func wholeWord(bits int) bool { return bits == 8 || bits == 16 || bits == 32 }

func (c *checker) access(register *Register, access *RegisterAccess) error {
	if len(access.Tests) > 2 || len(access.Updates) > 4 {
		return errors.New("more than two tests or four updates")
	}
	for _, test := range access.Tests {
		if !slices.Contains([]string{"==", "!=", "<", "<=", ">", ">="}, test.Compare) {
			return fmt.Errorf("unknown comparison %.16q", test.Compare)
		}
	}
	for i, update := range access.Updates {
		if err := checkUpdate(register, update, access.Updates[:i]); err != nil {
			return err
		}
	}
	for _, operand := range access.Operands() {
		if err := c.cellOperand(register, operand); err != nil {
			return err
		}
	}
	return nil
}

func checkWord(register *Register, word Word) error {
	if word != Low && (word != High || !register.Pair) {
		return fmt.Errorf("a cell has no word %.16q", word)
	}
	return nil
}

func checkUpdate(register *Register, update Update, earlier []Update) error {
	if !slices.Contains([]OpKind{Set, Add, Sub, SatAdd, SatSub, Min, Max, And, Or, Xor}, update.Kind) {
		return fmt.Errorf("a word cannot be updated by %.16q", update.Kind)
	}
	rivals := 0
	for _, other := range earlier {
		if other.Word != update.Word {
			continue
		}
		if rivals++; rivals > 1 || other.When.Truth()&update.When.Truth() != 0 {
			return errors.New("a word has at most two updates, whose guards exclude each other")
		}
	}
	return cmp.Or(checkWord(register, update.Word), checkArity(update.Kind, len(update.Args)))
}

func (c *checker) cellOperand(register *Register, operand Operand) error {
	if operand.Word != "" && operand == (Operand{Word: operand.Word}) {
		return checkWord(register, operand.Word)
	}
	bits, err := c.operand(operand, nil)
	if bits > register.Bits {
		return fmt.Errorf("field %s is wider than a word", operand.Field.Name)
	}
	return cmp.Or(err, checkFits(operand.Const, register.Bits))
}
