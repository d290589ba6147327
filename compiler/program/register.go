package program

// Register is an array of cells that outlive a packet and start at zero. On
// Tofino a packet touches it at most once in a round, by one of up to four
// accesses that together read at most two fields.
type Register struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	// Bits is the width of a word: 8, 16 or 32. With Pair a cell has a High word too.
	Bits     int              `json:"bits"`
	Signed   bool             `json:"signed,omitempty"`
	Pair     bool             `json:"pair,omitempty"`
	Accesses []RegisterAccess `json:"accesses"`
}

// Word is a half of a register cell.
type Word string

// The words of a cell.
const (
	Low  Word = "low"
	High Word = "high"
)

// RegisterAccess is one atomic read, test and write of a cell. Tests and Updates
// all read the cell as it was.
type RegisterAccess struct {
	// Name is unique in the program.
	Name string `json:"name"`
	// Tests holds at most two comparisons.
	Tests []Test `json:"tests,omitempty"`
	// Updates holds at most two per word, whose guards exclude each other.
	Updates []Update `json:"updates,omitempty"`
	// Result is returned if ResultWhen holds, and zero otherwise. It is a word as
	// it was or, with ResultIsNew, as it is afterwards; or a field, or a constant.
	Result      Operand `json:"result,omitzero"`
	ResultIsNew bool    `json:"result_is_new,omitempty"`
	ResultWhen  Guard   `json:"result_when,omitempty"`
}

// Test compares Left minus Minus, wrapped to the register's width, with Right.
type Test struct {
	Left  Operand `json:"left"`
	Minus Operand `json:"minus,omitzero"`
	// Compare is one of == != < <= > >=.
	Compare string  `json:"compare"`
	Right   Operand `json:"right"`
}

// Guard is a truth table over two tests: bit (first + 2*second) says whether it
// holds. Guards combine with & and |, and ^Always negates. Zero also means always.
type Guard uint8

// The guards from which all others are made.
const (
	First  Guard = 0b1010
	Second Guard = 0b1100
	Always Guard = 0b1111
)

// Update sets a word by Set, Add, Sub, SatAdd, SatSub, Min, Max, And, Or or Xor.
type Update struct {
	When Guard     `json:"when,omitempty"`
	Word Word      `json:"word"`
	Kind OpKind    `json:"kind"`
	Args []Operand `json:"args"`
}
