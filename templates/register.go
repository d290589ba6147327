package templates

import (
	"strconv"
	"strings"

	"coppice/compiler/program"
)

func wordType(register *program.Register) string {
	if register.Signed {
		return intType(register.Bits)
	}
	return bitType(register.Bits)
}

func cellType(register *program.Register) string {
	if register.Pair {
		return "coppice_" + register.Name + "_cell_t"
	}
	return wordType(register)
}

// CellTypes declares the cells of two words.
func (v *view) CellTypes() string {
	var w writer
	for i := range v.Registers {
		if register := &v.Registers[i]; register.Pair {
			w.open("struct ", cellType(register))
			w.line(wordType(register), " low;")
			w.line(wordType(register), " high;")
			w.close()
			w.line()
		}
	}
	return w.builder.String()
}

func accessName(name string) string { return "access_" + name }

func (c *control) register(register *program.Register) {
	name, size := program.P4Register(register.Name), strconv.Itoa(register.Size)
	switch {
	case c.indexBits[name] == 0:
		return
	case c.Tofino():
		c.line("Register<", cellType(register), ", ", bitType(c.indexBits[name]), ">(", size, ") ", name, ";")
	default:
		for _, word := range wordsOf(register) {
			c.line("register<", bitType(register.Bits), ">(", size, ") ", storeOf(register, word), ";")
		}
	}
	for i := range register.Accesses {
		if c.Tofino() {
			c.registerAction(register, &register.Accesses[i])
		} else {
			c.readModifyWrite(register, &register.Accesses[i])
		}
	}
	c.line()
}

func wordsOf(register *program.Register) []program.Word {
	if register.Pair {
		return []program.Word{program.Low, program.High}
	}
	return []program.Word{program.Low}
}

// storeOf names the v1model register that holds one word of each cell.
func storeOf(register *program.Register, word program.Word) string {
	if word == program.High {
		return "coppice_high_words_" + register.Name
	}
	return program.P4Register(register.Name)
}

func wordIn(cell string, register *program.Register, word program.Word) string {
	if register.Pair {
		return cell + "." + string(word)
	}
	return cell
}

func (c *control) registerAction(register *program.Register, access *program.RegisterAccess) {
	name, cell, result := program.P4Register(register.Name), cellType(register), wordType(register)
	c.open("RegisterAction<", cell, ", ", bitType(c.indexBits[name]), ", ", result, ">(", name, ") ", accessName(access.Name), " =")
	c.open("void apply(inout ", cell, " cell, out ", result, " result)")
	c.accessBody(register, access)
	c.close()
	c.close(";")
}

func (c *control) readModifyWrite(register *program.Register, access *program.RegisterAccess) {
	c.open("action ", accessName(access.Name), "(in bit<32> index, out ", wordType(register), " result)")
	c.line(cellType(register), " cell;")
	c.line(bitType(register.Bits), " word;")
	for _, word := range wordsOf(register) {
		c.line(storeOf(register, word), ".read(word, index);")
		c.line(wordIn("cell", register, word), " = ", asWord(register, "word"), ";")
	}
	c.accessBody(register, access)
	for _, word := range wordsOf(register) {
		c.line(storeOf(register, word), ".write(index, ", asBits(register, wordIn("cell", register, word)), ");")
	}
	c.close()
}

func asWord(register *program.Register, value string) string {
	if register.Signed {
		return "(" + wordType(register) + ")" + value
	}
	return value
}

func asBits(register *program.Register, value string) string {
	if register.Signed {
		return "(" + bitType(register.Bits) + ")" + value
	}
	return value
}

func (c *control) accessBody(register *program.Register, access *program.RegisterAccess) {
	c.line(cellType(register), " old = cell;")
	if access.ResultWhen.Truth() != program.Always {
		c.line("result = 0;")
	}
	tests := c.tests(register, access)
	for _, update := range access.Updates {
		value := c.cellOperand(register, update.Args[0], "old")
		if update.Kind != program.Set {
			value = c.combine(update.Kind, value, c.cellOperand(register, update.Args[1], "old"))
		}
		c.guarded(guard(update.When, tests), wordIn("cell", register, update.Word)+" = "+value+";")
	}
	state := "old"
	if access.ResultIsNew {
		state = "cell"
	}
	c.guarded(guard(access.ResultWhen, tests), "result = "+c.cellOperand(register, access.Result, state)+";")
}

func (c *control) guarded(condition, statement string) {
	if condition == "" {
		c.line(statement)
		return
	}
	c.open("if (", condition, ")")
	c.line(statement)
	c.close()
}

func (c *control) cellOperand(register *program.Register, operand program.Operand, cell string) string {
	if operand.Word != "" {
		return wordIn(cell, register, operand.Word)
	}
	return c.typed(nil, operand, register.Bits, register.Signed)
}

// tests spells an access's comparisons. One that it lacks is false.
func (c *control) tests(register *program.Register, access *program.RegisterAccess) [2]string {
	tests := [2]string{"false", "false"}
	for i, test := range access.Tests {
		left := c.cellOperand(register, test.Left, "old")
		if test.Minus != (program.Operand{}) {
			left += " - " + c.cellOperand(register, test.Minus, "old")
		}
		tests[i] = left + " " + test.Compare + " " + c.cellOperand(register, test.Right, "old")
	}
	return tests
}

// guard spells a truth table as the shortest sum of products, or is empty if it always holds.
func guard(when program.Guard, tests [2]string) string {
	truth := when.Truth()
	if truth == program.Always {
		return ""
	}
	type term struct {
		holds program.Guard
		text  string
	}
	terms := []term{
		{program.First, tests[0]}, {program.First ^ program.Always, "!(" + tests[0] + ")"},
		{program.Second, tests[1]}, {program.Second ^ program.Always, "!(" + tests[1] + ")"},
	}
	for _, pair := range [][2]int{{0, 2}, {0, 3}, {1, 2}, {1, 3}} {
		first, second := terms[pair[0]], terms[pair[1]]
		terms = append(terms, term{first.holds & second.holds, first.text + " && " + second.text})
	}
	var sum []string
	left := truth
	for _, term := range terms {
		if term.holds&^truth == 0 && term.holds&left != 0 {
			sum, left = append(sum, term.text), left&^term.holds
		}
	}
	return strings.Join(sum, " || ")
}

// execute runs a register access within an action.
func (c *control) execute(op program.Op, cell string) {
	register, _ := c.Access(op.Object)
	result := accessName(op.Object) + ".execute(" + cell + ")"
	if !c.Tofino() {
		result = "result_of_" + op.Object
		c.line(wordType(register), " ", result, ";")
		c.line(accessName(op.Object), "(", cell, ", ", result, ");")
	}
	if op.Dst.Name != "" {
		c.line(c.ref(op.Dst), " = ", resize(asBits(register, result), register.Bits, c.width(op.Dst)), ";")
	} else if c.Tofino() {
		c.line(result, ";")
	}
}
