package compiler

import (
	"encoding/json"
	"fmt"
	"slices"

	"coppice/compiler/program"
	"coppice/model"
)

// Bank names the 1-bit field that holds the packet's bank. It can be read from the second stage on.
const Bank = "bank"

const selectorTable = "bank_selector"

// Builder collects a program from its parts. Unless a part says otherwise, its
// steps run only for packets that are to be classified.
type Builder struct {
	Model *model.Model
	Frame Frame
	// Program is for what Builder has no method for: registers, shims, digests.
	Program *program.Program
	// VerdictOps are added to every action that Verdict makes while they are set.
	VerdictOps []program.Op

	when     []program.Condition
	features []string
	selector program.Action
}

func newBuilder(m *model.Model, frame Frame) *Builder {
	b := &Builder{
		Model: m, Frame: frame, features: make([]string, len(m.Features)),
		Program: &program.Program{Packets: m.Packets, Shapes: map[string]json.RawMessage{}},
	}
	b.Describe("frame", frame)
	for task := range m.Tasks {
		b.Program.Echo = append(b.Program.Echo, b.Field(program.Class(task), 16))
	}
	if !frame.Guest {
		b.declarePortMap()
	}
	if !frame.Bare {
		b.selector = program.Action{Name: "select_bank"}
		b.onSelect(program.Param{Name: "live", Bits: 1}, program.Do(program.Set, b.Field(Bank, 1), program.ParamOf("live")))
		b.Apply(program.Table{Name: selectorTable, Actions: []string{b.selector.Name}, Size: 1, Banking: program.Selector})
		b.declareExempt()
	}
	b.Run(b.CountUnclassified("other"), program.Is(b.Field(program.Valid, 1), 0))
	b.when = []program.Condition{program.Is(program.Valid, 1)}
	b.declareFeatureHeader()
	return b
}

func (b *Builder) onSelect(param program.Param, op program.Op) {
	b.selector.Params = append(b.selector.Params, param)
	b.selector.Ops = append(b.selector.Ops, op)
}

func (b *Builder) finish() {
	if b.Frame.Bare {
		return
	}
	b.Action(b.selector)
	if p := b.Program; p.Loop.Rounds > 1 {
		// A looping packet keeps the bank that it started in.
		p.Loop.Keep = append(p.Loop.Keep, Bank)
		step := slices.IndexFunc(p.Steps, func(s program.Step) bool { return s.Table == selectorTable })
		p.Steps[step].When = []program.Condition{b.FirstRound()}
	}
}

// Field declares an unsigned field, unless it exists, and returns its name.
func (b *Builder) Field(name string, bits int) string {
	return b.declare(program.Field{Name: name, Bits: bits})
}

// SignedField is Field for a signed one.
func (b *Builder) SignedField(name string, bits int) string {
	return b.declare(program.Field{Name: name, Bits: bits, Signed: true})
}

// Source returns the field in which the host supplies a source.
func (b *Builder) Source(source model.Source) string {
	return b.declare(program.Field{Name: string(source), Bits: source.Bits(), Source: source})
}

func (b *Builder) declare(field program.Field) string {
	if b.Program.FieldIndex(field.Name) < 0 {
		b.Program.Fields = append(b.Program.Fields, field)
	}
	return field.Name
}

// Feature returns the field of a feature. A header feature's has its own width,
// and any other's model.WordBits. All but flow features can be read in the first stage.
func (b *Builder) Feature(index int) string {
	if b.features[index] == "" {
		if feature := b.Model.Features[index]; feature.Header != "" {
			b.features[index] = b.Source(feature.Header)
		} else {
			b.features[index] = b.Field(featureField(index), model.WordBits(feature.Bits))
		}
	}
	return b.features[index]
}

func featureField(index int) string { return fmt.Sprint("feature_", index) }

// FeatureKey matches exactly the bits of a feature.
func (b *Builder) FeatureKey(index int, kind program.MatchKind) program.Key {
	ref := program.Whole(b.Feature(index))
	if bits := b.Model.Features[index].Bits; bits < b.Program.Width(ref) {
		ref.Bits = bits
	}
	return program.Key{Field: ref, Kind: kind}
}

// BindFeature names the field in which a part has computed a feature.
func (b *Builder) BindFeature(index int, field string) { b.features[index] = field }

// BankKey is the first key of a program.Keyed table.
func BankKey() program.Key { return ExactKey(Bank) }

// ExactKey matches a whole field exactly.
func ExactKey(field string) program.Key {
	return program.Key{Field: program.Whole(field), Kind: program.Exact}
}

// Action declares an action, unless one of its name exists, and returns its name.
func (b *Builder) Action(action program.Action) string {
	if b.Program.ActionIndex(action.Name) < 0 {
		b.Program.Actions = append(b.Program.Actions, action)
	}
	return action.Name
}

func flagAction(name, field string) program.Action {
	return program.Action{Name: name, Ops: []program.Op{program.Do(program.Set, field, program.Const(1))}}
}

// Counter declares a counter and returns its name.
func (b *Builder) Counter(name string, size int) string {
	b.Program.Counters = append(b.Program.Counters, program.Counter{Name: name, Size: size})
	return name
}

// Apply declares a table and applies it as the next step.
func (b *Builder) Apply(table program.Table, when ...program.Condition) {
	b.Program.Tables = append(b.Program.Tables, table)
	b.Program.Steps = append(b.Program.Steps, program.Step{When: slices.Concat(b.when, when), Table: table.Name})
}

// Run declares an action without parameters and runs it as the next step.
func (b *Builder) Run(action program.Action, when ...program.Condition) {
	b.Program.Steps = append(b.Program.Steps, program.Step{When: slices.Concat(b.when, when), Action: b.Action(action)})
}

// When adds conditions to the steps that declare makes.
func (b *Builder) When(when []program.Condition, declare func()) {
	b.scoped(slices.Concat(b.when, when), declare)
}

// Always drops all outer conditions from the steps that declare makes. Whether
// a feature header is believed is known only after the first stage, so a step
// that must be in that stage needs it.
func (b *Builder) Always(declare func()) { b.scoped(nil, declare) }

func (b *Builder) scoped(when []program.Condition, declare func()) {
	outer := b.when
	b.when = when
	declare()
	b.when = outer
}

// Loop allows packets up to that many rounds, with the given fields kept, and declares program.Again.
func (b *Builder) Loop(rounds int, keep ...string) {
	b.Field(program.Again, 1)
	b.Program.Loop.Rounds = max(b.Program.Loop.Rounds, rounds)
	b.Program.Loop.Keep = append(b.Program.Loop.Keep, keep...)
}

// FirstRound is the condition that the packet has not looped. Only a program that loops may test it.
func (b *Builder) FirstRound() program.Condition { return program.Is(b.Field(program.Round, 8), 0) }

// Describe records a part's shape in the program, for ShapeOf.
func (b *Builder) Describe(name string, shape any) {
	text, err := json.Marshal(shape)
	if err != nil {
		panic(err) // shapes are plain data
	}
	b.Program.Shapes[name] = text
}

// ShapeOf reads what Describe recorded. It reports false if the program has no such shape.
func ShapeOf[Shape any](p *program.Program, name string) (shape Shape, ok bool) {
	err := json.Unmarshal(p.Shapes[name], &shape)
	return shape, err == nil
}
