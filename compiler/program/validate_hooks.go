package program

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// parsedEtherTypes already mean something to the host's parser.
var parsedEtherTypes = []uint16{0x0800, 0x86dd, 0x8100, 0x88a8}

// hooks checks all that passes through the host's parser and deparser.
func (c *checker) hooks() error {
	if c.Loop.Rounds < 0 || c.Loop.Rounds > MaxRounds {
		return fmt.Errorf("%d rounds is not from 0 to %d", c.Loop.Rounds, MaxRounds)
	}
	if len(c.Shims) > 8 {
		return errors.New("more than 8 shims")
	}
	// The parser sets each of these, and can set a field only once.
	parsed := slices.Clone(c.Loop.Keep)
	etherTypes := slices.Clone(parsedEtherTypes)
	for _, shim := range c.Shims {
		if slices.Contains(etherTypes, shim.EtherType) {
			return fmt.Errorf("shim %s: EtherType %#04x is taken", shim.Name, shim.EtherType)
		}
		if err := c.shim(shim); err != nil {
			return fmt.Errorf("shim %s: %w", shim.Name, err)
		}
		etherTypes = append(etherTypes, shim.EtherType)
		parsed = append(append(parsed, shim.Fields...), shim.Present)
	}
	if err := cmp.Or(c.list("echo", c.Echo), c.list("digest", c.Digest), c.list("loop and shims", parsed)); err != nil {
		return err
	}
	for _, name := range parsed {
		if c.fields[name].FromHost() {
			return fmt.Errorf("field %s comes from the host, so neither a loop nor a shim can carry it", name)
		}
	}
	return nil
}

func (c *checker) list(kind string, names []string) error {
	if len(names) > MaxParts {
		return fmt.Errorf("%s: more than %d fields", kind, MaxParts)
	}
	for i, name := range names {
		if c.fields[name] == nil || slices.Contains(names[:i], name) {
			return fmt.Errorf("%s: field %.80q is unknown or repeated", kind, name)
		}
	}
	return nil
}

func (c *checker) shim(shim Shim) error {
	if err := c.list("fields", shim.Fields); err != nil {
		return err
	}
	for _, name := range []string{shim.Present, cmp.Or(shim.Emit, shim.Present)} {
		if field := c.fields[name]; field == nil || field.Bits != 1 {
			return fmt.Errorf("%.80q is not a field of one bit", name)
		}
	}
	return nil
}
