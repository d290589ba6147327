// Package templates renders a Program as P4: the classifier as a guest control,
// and a built-in host that runs it through the same contract as an operator's own.
package templates

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"slices"
	"sync"
	"text/template"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
)

// Arch is a P4 architecture.
type Arch string

// The architectures: Tofino 1, Tofino 2 and BMv2.
const (
	TNA     Arch = "tna"
	T2NA    Arch = "t2na"
	V1Model Arch = "v1model"
)

// ArchOf is the architecture of a chip. The empty name means Tofino 1.
func ArchOf(chip resources.ChipName) Arch {
	switch chip {
	case resources.BMv2:
		return V1Model
	case resources.Tofino2:
		return T2NA
	}
	return TNA
}

// Chip is the chip that runs the architecture.
func (a Arch) Chip() (resources.ChipName, error) {
	for _, chip := range []resources.ChipName{resources.Tofino1, resources.Tofino2, resources.BMv2} {
		if ArchOf(chip) == a {
			return chip, nil
		}
	}
	return "", fmt.Errorf("unknown architecture %.40q: use %s, %s or %s", a, TNA, T2NA, V1Model)
}

// GuestFile is the name by which an operator's host program includes the classifier.
const GuestFile = "coppice.p4"

// Options are the choices that a Program leaves open.
type Options struct {
	// Guest renders only the classifier, as the GuestFile of an operator's host.
	Guest bool
	// TimeFromMAC makes the built-in host take model.Time from the last four bytes of
	// the source MAC address, so that a test can replay a capture with its own times.
	TimeFromMAC bool
}

//go:embed p4
var files embed.FS

var parsed = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(files, "p4/*.tmpl")) })

// Render returns the P4 text of a valid program. If the architecture's chip
// cannot run the program, the error is a *resources.FitError.
func Render(p *program.Program, arch Arch, options Options) ([]byte, error) {
	v, err := newView(p, arch, options)
	if err != nil {
		return nil, err
	}
	name := "tna.p4.tmpl"
	switch {
	case options.Guest:
		name = "guest.p4.tmpl"
	case arch == V1Model:
		name = "v1model.p4.tmpl"
	}
	text := bytes.NewBuffer(make([]byte, 0, 32<<10))
	if err := parsed().ExecuteTemplate(text, name, v); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

func newView(p *program.Program, arch Arch, options Options) (*view, error) {
	chip, err := arch.Chip()
	if err != nil {
		return nil, err
	}
	layout, err := resources.Lay(p, resources.Budget{Chip: chip})
	if err != nil {
		return nil, err
	}
	v := &view{Program: p, Options: options, Arch: arch, Layout: layout, fields: make(map[string]*program.Field, len(p.Fields))}
	for i := range p.Fields {
		v.fields[p.Fields[i].Name] = &p.Fields[i]
	}
	if v.annotation, err = p.Annotation(); err != nil {
		return nil, err
	}
	return v, v.checkHost()
}

func (v *view) checkHost() error {
	switch {
	case v.Guest && slices.ContainsFunc(v.Steps, func(s program.Step) bool { return s.Host }):
		return errors.New("the program was planned for the built-in host, and cannot be a guest of another")
	case !v.Guest && v.Tofino() && v.Reads(model.QueueDepth):
		return fmt.Errorf("on Tofino only an operator's host program can supply the feature %s", model.QueueDepth)
	}
	return nil
}
