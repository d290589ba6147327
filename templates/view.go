package templates

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
)

// view is what the templates see of a program.
type view struct {
	*program.Program
	Options
	Arch   Arch
	Layout *resources.Layout

	fields     map[string]*program.Field
	annotation string
}

// contractFields are declared for every host, whether or not the program uses them.
var contractFields = []program.Field{
	{Name: program.Valid, Bits: 1}, {Name: program.Round, Bits: 8}, {Name: program.Class(0), Bits: 16},
	{Name: program.Policy, Bits: 8}, {Name: program.PolicyArg, Bits: 16}, {Name: program.Exempt, Bits: 1},
	{Name: program.SendDigest, Bits: 1},
}

// builtInFields are those that the built-in host reads besides.
var builtInFields = []program.Field{{Name: program.Forward, Bits: 1}, {Name: program.EgressPort, Bits: 9}, {Name: program.Echo, Bits: 1}}

func (v *view) Tofino() bool { return v.Arch != V1Model }

// Late reports whether the host supplies a source in its control, not in its parser.
func (v *view) Late(source model.Source) bool {
	return v.Reads(source) && v.Tofino() && resources.LateSource(v.Program, source)
}

// Supply is the parser's statements for those of the given sources that the program uses.
// Each is written as member=value.
func (v *view) Supply(pairs ...string) string {
	var text strings.Builder
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		reads := func(f program.Field) bool {
			return string(f.Source) == name || strings.HasPrefix(flagBits[f.Source], name)
		}
		if slices.ContainsFunc(v.Fields, reads) && !v.Late(model.Source(name)) {
			text.WriteString("\n        meta.packet." + name + " = " + value + ";")
		}
	}
	return text.String()
}

// Bit spells a truth value for the preprocessor.
func (v *view) Bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (v *view) Recirculates() bool { return v.Loops() && !v.Layout.Resubmits }

func (v *view) Digests() bool { return len(v.Digest) > 0 && v.Has(program.SendDigest) }

// Needs lists the hooks that the host must have.
func (v *view) Needs() []Hook { return needs(v.Program, v.Layout) }

func (v *view) members() []program.Field {
	always := contractFields
	if !v.Guest {
		always = slices.Concat(always, builtInFields)
	}
	members := slices.Clone(always)
	for _, field := range v.Fields {
		at := slices.IndexFunc(always, func(f program.Field) bool { return f.Name == field.Name })
		if at >= 0 {
			members[at] = field
		} else if field.Source == "" {
			members = append(members, field)
		}
	}
	for _, field := range v.realigned() {
		members = append(members, program.Field{Name: digestCopy(field.Name), Bits: model.WordBits(field.Bits)})
	}
	return members
}

// realigned lists the digest's fields that Tofino's parser leaves in part of a byte. The digest takes
// copies in whole words, or else the P4 compiler ties its fields together until no PHV group holds them.
func (v *view) realigned() (fields []*program.Field) {
	for _, name := range v.Digest {
		if field := v.fields[name]; v.Tofino() && v.Digests() && field.Source != "" && field.Bits%8 != 0 {
			fields = append(fields, field)
		}
	}
	return fields
}

func digestCopy(field string) string { return "coppice_copy_" + field }

// Digested is the member of a coppice_t from which the digest takes a field.
func (v *view) Digested(name string) string {
	if slices.Contains(v.realigned(), v.fields[name]) {
		return digestCopy(name)
	}
	return v.Member(name)
}

// DigestedType is the type of that member.
func (v *view) DigestedType(name string) string {
	if field := v.fields[name]; slices.Contains(v.realigned(), field) {
		return bitType(model.WordBits(field.Bits))
	}
	return v.Type(name)
}

// Structs declares what passes between the host and the classifier.
func (v *view) Structs() string {
	var w writer
	w.line("// What the host supplies. A value that a packet lacks is zero.")
	w.open("struct coppice_packet_t")
	w.line("bit<3> ip_flags;")
	w.line("bit<8> tcp_flags;")
	for _, source := range model.Sources {
		if flagBits[source.Source] == "" {
			w.line(v.preserved(source.Source == model.IngressPort), bitType(source.Bits), " ", string(source.Source), ";")
		}
	}
	w.close()
	w.line()
	w.open("struct coppice_t")
	w.line("coppice_packet_t packet;")
	members := v.members()
	for _, field := range members {
		w.line(v.preserved(field.Name == program.Round || slices.Contains(v.Loop.Keep, field.Name)), bitType(field.Bits), " ", field.Name, ";")
	}
	w.close()
	w.line()
	w.line("#define COPPICE_ZERO { { 0", strings.Repeat(", 0", len(model.Sources)-len(flagBits)+1), " }", strings.Repeat(", 0", len(members)), " }")
	return w.text()
}

func (v *view) preserved(kept bool) string {
	if kept && v.Loops() && !v.Tofino() {
		return "@field_list(COPPICE_FIELD_LIST) "
	}
	return ""
}

// Words declares fields as a header's members, each in 8, 16 or 32 bits.
func (v *view) Words(names []string) string {
	var text strings.Builder
	for _, name := range names {
		bits := v.fields[name].Bits
		if spare := model.WordBits(bits) - bits; spare > 0 {
			text.WriteString("\n    " + bitType(spare) + " _above_" + name + ";")
		}
		text.WriteString("\n    " + bitType(bits) + " " + name + ";")
	}
	return text.String()
}

// Store is the statements that fill a header declared by Words from a coppice_t.
func (v *view) Store(header, meta string, names []string) string {
	var text strings.Builder
	for _, name := range names {
		field := v.fields[name]
		if field.Bits < model.WordBits(field.Bits) {
			text.WriteString("\n        " + header + "._above_" + name + " = 0;")
		}
		text.WriteString("\n        " + header + "." + name + " = " + meta + "." + member(field) + ";")
	}
	return text.String()
}

// Member is a field's path within a coppice_t, and Type its type.
func (v *view) Member(name string) string { return member(v.fields[name]) }
func (v *view) Type(name string) string   { return bitType(v.fields[name].Bits) }

// flagBits places the sources that a host supplies as part of a header's flags.
var flagBits = map[model.Source]string{
	model.DontFragment: "ip_flags[1:1]",
	model.TCPFin:       "tcp_flags[0:0]", model.TCPSyn: "tcp_flags[1:1]", model.TCPRst: "tcp_flags[2:2]",
	model.TCPPsh: "tcp_flags[3:3]", model.TCPAck: "tcp_flags[4:4]", model.TCPUrg: "tcp_flags[5:5]",
}

func member(field *program.Field) string {
	if field.Source != "" {
		return "packet." + cmp.Or(flagBits[field.Source], string(field.Source))
	}
	return field.Name
}

// Again is the condition on which the packet takes another round.
func (v *view) Again() string {
	return v.conditions(v.AgainWhen()) + fmt.Sprintf(" && meta.round != %d", v.Loop.Rounds-1)
}

// Pragmas tells the Tofino compiler what it would not find by itself.
func (v *view) Pragmas() []string {
	if !v.Tofino() {
		return nil
	}
	var pragmas []string
	written, whole := v.fieldUses()
	for i := range v.Fields {
		switch field := &v.Fields[i]; {
		case whole[field.Name]:
			pragmas = append(pragmas, fmt.Sprintf(`@pa_container_size("ingress", "coppice.%s", %d)`, member(field), model.WordBits(field.Bits)))
		case written[field.Name]:
			// Two tables of a stage cannot write one container, and the compiler would sooner spend stages than containers.
			pragmas = append(pragmas, fmt.Sprintf(`@pa_solitary("ingress", "coppice.%s")`, member(field)))
		}
	}
	return pragmas
}

// fieldUses returns the fields that actions write, and those that must each fill one container.
func (v *view) fieldUses() (written, whole map[string]bool) {
	written, whole = map[string]bool{}, map[string]bool{}
	for _, action := range v.Actions {
		for _, op := range action.Ops {
			if written[op.Dst.Name] = true; resources.NeedsWholeContainer(op.Kind) {
				whole[op.Dst.Name], whole[op.Args[0].Field.Name], whole[op.Args[1].Field.Name] = true, true, true
			}
		}
	}
	return written, whole
}

// FillsChip reports whether no stage is left after the classifier's.
func (v *view) FillsChip() bool {
	chip, _ := resources.ChipOf(v.Layout.Chip) // Lay has accepted the name
	return v.Layout.Stages == chip.Stages
}

// Classifier is the guest control.
func (v *view) Classifier() string {
	first, end := v.GuestSteps()
	return v.control("Coppice", first, end)
}

// Before and After are the controls that hold the built-in host's steps, or are empty.
func (v *view) Before() string {
	if first, _ := v.GuestSteps(); first > 0 {
		return v.control("BeforeCoppice", 0, first)
	}
	return ""
}

func (v *view) After() string {
	if _, end := v.GuestSteps(); end < len(v.Steps) {
		return v.control("AfterCoppice", end, len(v.Steps))
	}
	return ""
}

// HostSteps says which of those controls exist.
func (v *view) HostSteps() (steps struct{ Before, After bool }) {
	first, end := v.GuestSteps()
	steps.Before, steps.After = first > 0, end < len(v.Steps)
	return steps
}
