package program

// Table matches fields and runs the action of the entry that wins.
type Table struct {
	Name string `json:"name"`
	Keys []Key  `json:"keys,omitempty"`
	// Actions names the actions that entries may run; Entry.Action counts in it.
	Actions []string `json:"actions"`
	// Default names an action without parameters that a miss runs. It need not be
	// in Actions. If it is empty, a miss does nothing.
	Default string `json:"default,omitempty"`
	// Size is the most entries, of both banks together. A table without keys has
	// size 1: its one Entry is, on a device, its default entry.
	Size int `json:"size"`
	// RangeEntries is how many entries may take the most rows that their ranges
	// can expand to. Zero leaves the guess to the P4 compiler.
	RangeEntries int     `json:"range_entries,omitempty"`
	Banking      Banking `json:"banking,omitempty"`
}

// MatchKind is how a key is matched.
type MatchKind string

// The match kinds.
const (
	Exact   MatchKind = "exact"
	Ternary MatchKind = "ternary"
	Range   MatchKind = "range"
)

// Key is one matched value.
type Key struct {
	Field Ref       `json:"field"`
	Kind  MatchKind `json:"kind"`
}

// Prioritised reports whether the table's entries can overlap, and so need priorities.
func (t *Table) Prioritised() bool {
	for _, key := range t.Keys {
		if key.Kind != Exact {
			return true
		}
	}
	return false
}

// Banking is a table's part in an update that no packet notices: the spare bank
// is filled while no packet reads it, and then one write makes it the live one.
type Banking string

// The kinds of banking. A program without a Selector has only Shared tables.
const (
	// Shared entries are read whichever bank is live.
	Shared Banking = ""
	// Selector is the table, without keys, whose entry's first argument is the live bank.
	Selector Banking = "selector"
	// Keyed tables hold both banks; their first key is the bank, matched exactly.
	Keyed Banking = "keyed"
	// OnlyBank0 and OnlyBank1 tables belong wholly to one bank.
	OnlyBank0 Banking = "bank0"
	OnlyBank1 Banking = "bank1"
)

// Match is what an entry asks of one key. An exact key has only Value. A ternary
// key has its mask in Aux, and no Value bit outside it. A range runs from Value
// to Aux, both included.
type Match struct {
	Value, Aux uint32
}

// Entry is a row of a table.
type Entry struct {
	// Match has an element for every key, wildcards included.
	Match []Match
	// Priority is positive in a prioritised table and zero otherwise; the larger wins.
	Priority int32
	// Action is an index into the table's Actions.
	Action int32
	Args   []uint32
}

// Entries holds the rows of each table, in the order of Program.Tables.
type Entries [][]Entry

// Len is the number of rows in all tables.
func (e Entries) Len() int {
	total := 0
	for _, rows := range e {
		total += len(rows)
	}
	return total
}
