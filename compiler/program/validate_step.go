package program

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

func (c *checker) eachTable() error {
	for i := range c.Tables {
		table := &c.Tables[i]
		if err := checkSize("table", table.Name, table.Size); err != nil {
			return err
		}
		if err := cmp.Or(c.keys(table), c.tableActions(table), c.banking(table)); err != nil {
			return fmt.Errorf("table %s: %w", table.Name, err)
		}
	}
	return nil
}

func (c *checker) keys(table *Table) error {
	switch {
	case len(table.Keys) > MaxParts:
		return fmt.Errorf("more than %d keys", MaxParts)
	case len(table.Keys) == 0 && table.Size != 1:
		return errors.New("a table without keys has size 1")
	case table.RangeEntries < 0 || table.RangeEntries > table.Size:
		return fmt.Errorf("%d range entries in a size of %d", table.RangeEntries, table.Size)
	}
	for i, key := range table.Keys {
		if _, err := c.width(key.Field); err != nil {
			return err
		}
		if key.Kind != Exact && key.Kind != Ternary && key.Kind != Range {
			return fmt.Errorf("unknown match kind %.16q", key.Kind)
		}
		if slices.ContainsFunc(table.Keys[:i], func(other Key) bool { return other.Field == key.Field }) {
			return fmt.Errorf("%s is matched twice", key.Field.P4Name())
		}
	}
	return nil
}

func (c *checker) tableActions(table *Table) error {
	if len(table.Actions) == 0 || len(table.Actions) > MaxParts {
		return fmt.Errorf("it needs from 1 to %d actions", MaxParts)
	}
	for i, name := range table.Actions {
		if c.actions[name] == nil || slices.Contains(table.Actions[:i], name) {
			return fmt.Errorf("action %.80q is unknown or repeated", name)
		}
	}
	if table.Default != "" {
		return c.plainAction(table.Default)
	}
	return nil
}

func (c *checker) plainAction(name string) error {
	if action := c.actions[name]; action == nil || len(action.Params) > 0 {
		return fmt.Errorf("action %.80q is unknown or has parameters", name)
	}
	return nil
}

func (c *checker) banking(table *Table) error {
	switch table.Banking {
	case Shared, OnlyBank0, OnlyBank1:
	case Selector:
		if len(table.Keys) > 0 {
			return errors.New("a selector has no keys")
		}
	case Keyed:
		if len(table.Keys) == 0 || table.Keys[0].Kind != Exact {
			return errors.New("its first key must be the bank, matched exactly")
		}
	default:
		return fmt.Errorf("unknown banking %.16q", table.Banking)
	}
	return nil
}

func (c *checker) eachStep() error {
	if len(c.Steps) > MaxItems {
		return fmt.Errorf("more than %d steps", MaxItems)
	}
	first, end := c.GuestSteps()
	applied := make(map[string]bool, len(c.Tables))
	for i, step := range c.Steps {
		err := cmp.Or(c.step(step), checkPins(step.Pins))
		switch {
		case err != nil:
			return fmt.Errorf("step %d: %w", i, err)
		case step.Host && i >= first && i < end:
			return fmt.Errorf("step %d: a host step stands between the classifier's", i)
		case step.Table != "" && applied[step.Table]:
			return fmt.Errorf("table %s is applied twice", step.Table)
		}
		applied[step.Table] = true
	}
	for _, table := range c.Tables {
		if !applied[table.Name] {
			return fmt.Errorf("table %s is never applied", table.Name)
		}
	}
	return nil
}

func (c *checker) step(step Step) error {
	if len(step.When) > MaxParts {
		return fmt.Errorf("more than %d conditions", MaxParts)
	}
	for _, condition := range step.When {
		bits, err := c.width(condition.Field)
		if err := cmp.Or(err, checkFits(condition.Value, bits)); err != nil {
			return err
		}
	}
	switch {
	case (step.Table == "") == (step.Action == ""):
		return errors.New("it needs either a table or an action")
	case step.Action != "":
		return c.plainAction(step.Action)
	case c.tables[step.Table] == nil:
		return fmt.Errorf("unknown table %.80q", step.Table)
	}
	return nil
}

func checkPins(pins []Pin) error {
	stage := -1
	for i, pin := range pins {
		if last := i == len(pins)-1; pin.Stage <= stage || pin.Rows < 0 || (pin.Rows == 0) != last {
			return errors.New("its pins need rising stages, and rows in all but the last")
		}
		stage = pin.Stage
	}
	return nil
}

// sharing makes sure that one step owns each counter, and that the host's steps touch no register.
func (c *checker) sharing() error {
	owners := map[string]int{}
	for i, step := range c.Steps {
		for name := range step.Runs(c.tables[step.Table]) {
			for _, op := range c.actions[name].Ops {
				if op.Kind == Access && step.Host {
					return fmt.Errorf("step %d: a host step cannot touch a register", i)
				}
				if op.Kind != Count {
					continue
				}
				if owner, taken := owners[op.Object]; taken && owner != i {
					return fmt.Errorf("steps %d and %d both count in %s", owner, i, op.Object)
				}
				owners[op.Object] = i
			}
		}
	}
	return nil
}
