package program

import "strconv"

// Names in generated P4. In P4Info and bfrt.json they are what follows the last
// dot, since the host program chooses what comes before it. Parameters keep their own names.
const (
	// P4Annotation is on one table, and holds the serialised program.
	P4Annotation = "@coppice_program"
	// P4Digest is the struct of the Digest fields, in their order.
	P4Digest = "coppice_digest_t"
	// P4DigestInstance is the extern that sends that struct on Tofino.
	P4DigestInstance = "coppice_digest"
)

// P4Table is a table's name in P4.
func P4Table(name string) string { return "coppice_table_" + name }

// P4Counter is a counter's name in P4.
func P4Counter(name string) string { return "coppice_counter_" + name }

// P4Register is a register's name in P4.
func P4Register(name string) string { return "coppice_register_" + name }

// P4Action is an action's name in P4.
func P4Action(name string) string { return "do_" + name }

// P4Name is the name of a key that matches the reference.
func (r Ref) P4Name() string {
	if r.Bits == 0 {
		return r.Name
	}
	return r.Name + "_bits_" + strconv.Itoa(r.Low+r.Bits-1) + "_" + strconv.Itoa(r.Low)
}
