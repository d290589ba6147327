package program

// Action is a set of operations that run at once: none may read a field that
// another writes, and a field is written once. Several tables may share an
// action unless it counts or touches a register.
type Action struct {
	Name   string  `json:"name"`
	Params []Param `json:"params,omitempty"`
	Ops    []Op    `json:"ops,omitempty"`
}

// Param is action data of 1 to 32 bits. In an operation on a signed field it is two's complement.
type Param struct {
	Name string `json:"name"`
	Bits int    `json:"bits"`
}

// OpKind is a primitive of a switch ASIC.
type OpKind string

// The primitives. Results wrap at the width of Dst, whose signedness decides
// saturation, Min, Max and ShiftRight. Operands have that width too, except that
// Set truncates a wider one and zero-extends a narrower one.
const (
	Set        OpKind = "set"     // Dst = Args[0]
	Add        OpKind = "add"     // Dst = Args[0] + Args[1], and so on
	Sub        OpKind = "sub"     // Tofino cannot subtract a parameter
	SatAdd     OpKind = "sat_add" // stops at the limits of Dst
	SatSub     OpKind = "sat_sub"
	And        OpKind = "and"
	Or         OpKind = "or"
	Xor        OpKind = "xor"
	Min        OpKind = "min"
	Max        OpKind = "max"
	ShiftLeft  OpKind = "shl" // on Tofino, by a constant only
	ShiftRight OpKind = "shr"
	Mul        OpKind = "mul"    // not on Tofino
	CRC32      OpKind = "crc32"  // Dst = low bits of the IEEE CRC of Args, whole bytes, big-endian
	CRC16      OpKind = "crc16"  // the same with CRC-16/ARC
	Count      OpKind = "count"  // adds one to cell Args[0] of counter Object
	Access     OpKind = "access" // runs register access Object on cell Args[0]; Dst may take its result
)

// Op is one operation.
type Op struct {
	Kind   OpKind    `json:"kind"`
	Dst    Ref       `json:"dst,omitzero"`
	Args   []Operand `json:"args"`
	Object string    `json:"object,omitempty"`
}

// Do makes an operation that writes a whole field.
func Do(kind OpKind, dst string, args ...Operand) Op {
	return Op{Kind: kind, Dst: Whole(dst), Args: args}
}

// CountIn makes an operation that counts the packet.
func CountIn(counter string, cell Operand) Op {
	return Op{Kind: Count, Object: counter, Args: []Operand{cell}}
}

// Operand is a field, a parameter, a word of a register cell or, with none of those, Const.
type Operand struct {
	Field Ref    `json:"field,omitzero"`
	Param string `json:"param,omitempty"`
	Word  Word   `json:"word,omitempty"`
	Const uint32 `json:"const,omitempty"`
}

// FieldOf makes an operand of a whole field.
func FieldOf(name string) Operand { return Operand{Field: Whole(name)} }

// ParamOf makes an operand of action data.
func ParamOf(name string) Operand { return Operand{Param: name} }

// Const makes an operand of a constant.
func Const(value uint32) Operand { return Operand{Const: value} }
