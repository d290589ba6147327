package wire

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"coppice/compiler/program"
	"coppice/transport/device"
	"coppice/transport/p4rt/p4info"
)

// Schema ties a Program to the ids that one P4Info gives it.
type Schema struct {
	Program *program.Program
	// Tables and CounterIDs are in the program's order.
	Tables     []Table
	CounterIDs []uint32
	// DigestID is zero if the P4Info has no digest of the program's.
	DigestID uint32

	tableByID map[uint32]int
}

// Table is one table's ids.
type Table struct {
	ID uint32
	// Size is what the P4Info declares.
	Size int

	keys        []key
	prioritised bool
	widened     bool
	actions     []action
	// defaultOnly holds the ids of actions that no entry of the program runs.
	defaultOnly map[uint32]bool
}

// key is a match field or, without a kind, a parameter.
type key struct {
	id    uint32
	limit uint32
	// kind is the field of FieldMatch that holds the match.
	kind protowire.Number

	// A key of a widened table lies shift bits up in its field, whose largest value is fieldLimit.
	shift      uint8
	fieldLimit uint32
	// The first key in a field lists the others, which are joined.
	others []int
	joined bool
}

type action struct {
	id     uint32
	params []key
}

var matchKinds = map[program.MatchKind]struct {
	declared p4info.MatchField_MatchType
	field    protowire.Number
}{
	program.Exact:   {p4info.MatchField_EXACT, matchExact},
	program.Ternary: {p4info.MatchField_TERNARY, matchTernary},
	program.Range:   {p4info.MatchField_RANGE, matchRange},
}

// Keyless reports whether the table's only entry is its default one.
func (t *Table) Keyless() bool { return len(t.keys) == 0 }

// Params is the number of parameters of one of a table's actions.
func (s *Schema) Params(table, action int) int { return len(s.Tables[table].actions[action].params) }

// TableIndex finds a table by its id.
func (s *Schema) TableIndex(id uint32) (int, error) {
	index, known := s.tableByID[id]
	if !known {
		return 0, status.Errorf(codes.NotFound, "there is no table with id %d", id)
	}
	return index, nil
}

// Annotation returns the text in which a P4Info carries its Program, if it does.
func Annotation(info *p4info.P4Info) string {
	for _, table := range info.GetTables() {
		for _, annotation := range table.GetPreamble().GetAnnotations() {
			if strings.HasPrefix(annotation, program.P4Annotation+"(") {
				return annotation
			}
		}
	}
	return ""
}

type named interface{ GetPreamble() *p4info.Preamble }

func byLocalName[T named](objects []T) map[string]T {
	index := make(map[string]T, len(objects))
	for _, object := range objects {
		index[device.LocalName(object.GetPreamble().GetName())] = object
	}
	return index
}

// Bind finds each of a valid program's objects in a P4Info by name, and checks that they agree.
func Bind(p *program.Program, info *p4info.P4Info) (*Schema, error) {
	schema := &Schema{Program: p, Tables: make([]Table, len(p.Tables)), tableByID: make(map[uint32]int, len(p.Tables))}
	actions := make(map[uint32]*p4info.Action, len(info.GetActions()))
	for _, action := range info.GetActions() {
		actions[action.GetPreamble().GetId()] = action
	}
	tables := byLocalName(info.GetTables())
	for i := range p.Tables {
		table := &p.Tables[i]
		if err := schema.Tables[i].bind(p, table, tables[program.P4Table(table.Name)], actions); err != nil {
			return nil, fmt.Errorf("the P4Info does not match the program: table %s: %w", table.Name, err)
		}
		schema.tableByID[schema.Tables[i].ID] = i
	}
	counters := byLocalName(info.GetCounters())
	for _, counter := range p.Counters {
		declared := counters[program.P4Counter(counter.Name)]
		if declared.GetSize() < int64(counter.Size) {
			return nil, fmt.Errorf("the P4Info does not match the program: counter %s is missing or too small", counter.Name)
		}
		schema.CounterIDs = append(schema.CounterIDs, declared.GetPreamble().GetId())
	}
	digests := byLocalName(info.GetDigests())
	schema.DigestID = max(digests[program.P4Digest].GetPreamble().GetId(), digests[program.P4DigestInstance].GetPreamble().GetId())
	return schema, nil
}

func limitOf(bits int) uint32 { return math.MaxUint32 >> (32 - bits) }

func (t *Table) bind(p *program.Program, table *program.Table, declared *p4info.Table, actions map[uint32]*p4info.Action) error {
	places, widened := placesOf(declared)
	if declared == nil || len(places) != len(table.Keys) {
		return fmt.Errorf("it is missing, or has not %d keys", len(table.Keys))
	}
	*t = Table{ID: declared.GetPreamble().GetId(), Size: int(declared.Size), prioritised: table.Prioritised(), widened: widened}
	for i, wanted := range table.Keys {
		if err := t.addKey(declared.MatchFields[places[i].field], places[i].shift, wanted.Kind, p.Width(wanted.Field)); err != nil {
			return err
		}
	}
	offered := make([]*p4info.Action, len(declared.ActionRefs))
	t.defaultOnly = make(map[uint32]bool, len(offered))
	for i, ref := range declared.ActionRefs {
		offered[i], t.defaultOnly[ref.GetId()] = actions[ref.GetId()], true
	}
	byName := byLocalName(offered)
	for _, name := range table.Actions {
		bound, err := bindAction(&p.Actions[p.ActionIndex(name)], byName[program.P4Action(name)])
		if err != nil {
			return err
		}
		t.actions = append(t.actions, bound)
		delete(t.defaultOnly, bound.id)
	}
	return nil
}

func (t *Table) addKey(field *p4info.MatchField, shift uint8, kind program.MatchKind, bits int) error {
	fieldBits := min(int(field.GetBitwidth()), 32)
	fits := int(field.GetBitwidth()) == bits && shift == 0 || t.widened && int(shift)+bits <= fieldBits
	if field.GetMatchType() != matchKinds[kind].declared || !fits {
		return fmt.Errorf("key %q is not %s on %d bits", field.GetName(), kind, bits)
	}
	added := key{id: field.Id, limit: limitOf(bits), kind: matchKinds[kind].field, shift: shift, fieldLimit: limitOf(fieldBits)}
	if first := position(t.keys, uint64(field.Id)); first >= 0 {
		if !t.widened || kind == program.Range {
			return fmt.Errorf("key %q cannot share its field", field.GetName())
		}
		t.keys[first].others, added.joined = append(t.keys[first].others, len(t.keys)), true
	}
	t.keys = append(t.keys, added)
	return nil
}

func bindAction(wanted *program.Action, declared *p4info.Action) (action, error) {
	agree := declared != nil && slices.EqualFunc(wanted.Params, declared.Params, func(a program.Param, b *p4info.Action_Param) bool {
		return a.Name == b.GetName() && a.Bits == int(b.GetBitwidth())
	})
	if !agree {
		return action{}, fmt.Errorf("action %s is missing or has other parameters", wanted.Name)
	}
	bound := action{id: declared.GetPreamble().GetId()}
	for _, param := range declared.Params {
		bound.params = append(bound.params, key{id: param.Id, limit: limitOf(int(param.Bitwidth))})
	}
	return bound, nil
}
