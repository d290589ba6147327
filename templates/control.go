package templates

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"coppice/compiler/program"
	"coppice/resources"
)

// control renders a run of steps with all that they use.
type control struct {
	*view
	writer
	actions []*program.Action
	// indexBits is the width of the index of each counter and register, by its P4 name.
	indexBits map[string]int
}

func (v *view) control(name string, first, end int) string {
	c := &control{view: v, indexBits: map[string]int{}}
	c.collect(v.Steps[first:end])
	c.open("control ", name, "(inout coppice_t meta)")
	c.counters()
	for i := range c.Registers {
		c.register(&c.Registers[i])
	}
	for _, action := range c.actions {
		c.action(action)
	}
	for i := first; i < end; i++ {
		c.pins(v.Steps[i])
		if step := v.Steps[i]; step.Table != "" {
			c.table(v.TableOf(step))
		} else if v.Tofino() {
			c.actionTable(i)
		}
	}
	c.apply(first, end)
	c.close()
	return c.text()
}

func (c *control) collect(steps []program.Step) {
	for _, step := range steps {
		for name := range step.Runs(c.TableOf(step)) {
			if action := &c.Actions[c.ActionIndex(name)]; !slices.Contains(c.actions, action) {
				c.actions = append(c.actions, action)
				c.noteIndices(action)
			}
		}
	}
}

func (c *control) noteIndices(action *program.Action) {
	for _, op := range action.Ops {
		if op.Object != "" {
			name, size := c.object(op)
			c.indexBits[name] = max(c.indexBits[name], 1, bits.Len(uint(size-1)), c.operandBits(action, op.Args[0]))
			if !c.Tofino() {
				c.indexBits[name] = 32
			}
		}
	}
}

// object returns the P4 name and the size of an operation's counter or register.
func (c *control) object(op program.Op) (name string, size int) {
	if op.Kind == program.Count {
		return program.P4Counter(op.Object), c.Counters[c.CounterIndex(op.Object)].Size
	}
	register, _ := c.Access(op.Object)
	return program.P4Register(register.Name), register.Size
}

func (c *control) counters() {
	declared := false
	for _, counter := range c.Counters {
		name, size := program.P4Counter(counter.Name), strconv.Itoa(counter.Size)
		switch {
		case c.indexBits[name] == 0:
			continue
		case c.Tofino():
			c.line("Counter<", bitType(resources.CounterBits), ", ", bitType(c.indexBits[name]), ">(", size, ", CounterType_t.PACKETS) ", name, ";")
		default:
			c.line("counter(", size, ", CounterType.packets) ", name, ";")
		}
		declared = true
	}
	if declared {
		c.line()
	}
}

func (c *control) pins(step program.Step) {
	for _, pin := range step.Pins {
		switch {
		case !c.Tofino():
		case pin.Rows > 0:
			c.line("@stage(", strconv.Itoa(pin.Stage), ", ", strconv.Itoa(pin.Rows), ")")
		default:
			c.line("@stage(", strconv.Itoa(pin.Stage), ")")
		}
	}
}

func (c *control) table(table *program.Table) {
	if table == &c.Tables[0] {
		c.line("// The program's own description, by which an agent recognises it on a device.")
		c.line(c.annotation)
	}
	if c.Tofino() && table.RangeEntries > 0 {
		c.line("@entries_with_ranges(", strconv.Itoa(table.RangeEntries), ")")
	}
	c.open("table ", program.P4Table(table.Name))
	c.keys(table)
	onMiss := "NoAction"
	if table.Default != "" {
		onMiss = program.P4Action(table.Default)
	}
	c.open("actions =")
	for _, name := range table.Actions {
		c.line(program.P4Action(name), ";")
	}
	if !slices.Contains(table.Actions, table.Default) {
		c.line("@defaultonly ", onMiss, ";")
	}
	c.close()
	if len(table.Keys) == 0 {
		c.line("default_action = ", onMiss, "();")
	} else {
		c.line("const default_action = ", onMiss, "();")
	}
	c.line("size = ", strconv.Itoa(table.Size), ";")
	c.close()
	c.line()
}

// actionTable runs a step's action. Tofino's compiler would merge an action that is
// called directly with its neighbours, and so undo the layout.
func (c *control) actionTable(step int) {
	action := program.P4Action(c.Steps[step].Action)
	c.open("@hidden table ", actionTableName(step, action))
	c.line("actions = { ", action, "; }")
	c.line("const default_action = ", action, "();")
	c.line("size = 1;")
	c.close()
	c.line()
}

func actionTableName(step int, action string) string {
	return "coppice_step_" + strconv.Itoa(step) + "_" + action
}

func (c *control) keys(table *program.Table) {
	if len(table.Keys) == 0 {
		return
	}
	c.open("key =")
	for _, key := range table.Keys {
		name := ` @name("` + key.Field.P4Name() + `")`
		if c.Tofino() && c.sharesField(table, key) {
			// The compiler joins neighbouring slices. If they have names, the driver fills them all from the lowest key.
			name = ""
		}
		c.line(c.ref(key.Field), " : ", string(key.Kind), name, ";")
	}
	c.close()
}

// sharesField reports whether a key and another of its table are slices of one P4 field.
func (c *control) sharesField(table *program.Table, key program.Key) bool {
	field, _, sliced := strings.Cut(c.ref(key.Field), "[")
	return sliced && slices.ContainsFunc(table.Keys, func(other program.Key) bool {
		return other != key && strings.HasPrefix(c.ref(other.Field), field+"[")
	})
}

func (c *control) apply(first, end int) {
	c.open("apply")
	if guest, _ := c.GuestSteps(); first == guest {
		for _, field := range c.realigned() {
			c.line("meta.", digestCopy(field.Name), "[", strconv.Itoa(field.Bits-1), ":0] = meta.", member(field), ";")
		}
	}
	for i := first; i < end; i++ {
		step := c.Steps[i]
		switch {
		case c.Layout.Steps[i].Else:
			c.reopen("else if (", c.conditions(step.When), ")")
		case len(step.When) > 0:
			c.open("if (", c.conditions(step.When), ")")
		}
		switch {
		case step.Table != "":
			c.line(program.P4Table(step.Table), ".apply();")
		case c.Tofino():
			c.line(actionTableName(i, program.P4Action(step.Action)), ".apply();")
		default:
			c.line(program.P4Action(step.Action), "();")
		}
		if len(step.When) > 0 && (i+1 == end || !c.Layout.Steps[i+1].Else) {
			c.close()
		}
	}
	c.close()
}

func (v *view) conditions(conditions []program.Condition) string {
	tests := make([]string, len(conditions))
	for i, condition := range conditions {
		compare := " == "
		if condition.Not {
			compare = " != "
		}
		tests[i] = v.ref(condition.Field) + compare + number(condition.Value)
	}
	return strings.Join(tests, " && ")
}

func (v *view) ref(ref program.Ref) string {
	field := v.fields[ref.Name]
	if ref.Bits == 0 || ref.Bits == field.Bits {
		return "meta." + member(field)
	}
	return "meta." + member(field) + "[" + strconv.Itoa(ref.Low+ref.Bits-1) + ":" + strconv.Itoa(ref.Low) + "]"
}

func (v *view) width(ref program.Ref) int { return cmp.Or(ref.Bits, v.fields[ref.Name].Bits) }
