package compiler

import (
	"encoding/json"
	"hash/crc32"
	"slices"

	"coppice/compiler/program"
	"coppice/model"
)

// The feature header, in which an upstream hop carries features: a layout
// number, then the model's carried features in order.
const (
	FeatureShim      = "features"
	FeatureEtherType = 0x88b5
)

const (
	featurePortsTable = "feature_ports"
	layoutField       = "feature_layout"
	layoutBits        = 16
)

func hasCarried(m *model.Model) bool { return slices.ContainsFunc(m.Features, model.Feature.Carried) }

func readsCarried(m *model.Model) bool { return hasCarried(m) && m.ReadsFeatures() }

// FeatureLayout is the number by which a feature header says whose features it
// holds. It covers their names, widths and scales, so that values made for one
// model are not misread by the next.
func FeatureLayout(m *model.Model) uint32 {
	sum := crc32.NewIEEE()
	for _, feature := range m.Features {
		if feature.Carried() {
			_ = json.NewEncoder(sum).Encode(feature) // a valid feature encodes, and a hash takes any bytes
		}
	}
	return sum.Sum32() & model.MaxOf(layoutBits)
}

// FeatureHeader returns the values of the feature header's fields for a row, or
// nil for a model without carried features. layout is the model's FeatureLayout.
func FeatureHeader(m *model.Model, layout uint32, row []uint32) []uint32 {
	if !hasCarried(m) {
		return nil
	}
	values := []uint32{layout}
	for i, feature := range m.Features {
		if feature.Carried() {
			values = append(values, row[i])
		}
	}
	return values
}

// declareFeatureHeader limits later steps to packets whose feature header can be believed.
func (b *Builder) declareFeatureHeader() {
	if !hasCarried(b.Model) {
		return
	}
	shim := program.Shim{
		Name: FeatureShim, EtherType: FeatureEtherType,
		Fields: []string{b.Field(layoutField, layoutBits)}, Present: b.Field("has_features", 1),
	}
	for i, feature := range b.Model.Features {
		if feature.Carried() {
			shim.Fields = append(shim.Fields, b.Feature(i))
		}
	}
	b.Program.Shims = append(b.Program.Shims, shim)
	if !b.Model.ReadsFeatures() {
		return
	}

	believed := b.Field("features_believed", 1)
	b.Apply(program.Table{
		Name:    featurePortsTable,
		Keys:    []program.Key{ExactKey(b.Source(model.IngressPort)), ExactKey(shim.Present)},
		Actions: []string{b.Action(flagAction("believe_features", believed))},
		Default: b.Action(b.CountUnclassified("no_features")),
		Size:    maxPort + 1,
	})
	b.when = append(b.when, program.Is(believed, 1))

	rightLayout := program.Is(layoutField, FeatureLayout(b.Model))
	if !b.Frame.Bare {
		// The expected layout changes in the same write as the bank.
		rightLayout = program.Is(b.Field("layout_difference", layoutBits), 0)
		b.onSelect(program.Param{Name: "layout", Bits: layoutBits},
			program.Do(program.Xor, rightLayout.Field.Name, program.FieldOf(layoutField), program.ParamOf("layout")))
	}
	b.Run(b.CountUnclassified("wrong_layout"), program.IsNot(rightLayout.Field.Name, rightLayout.Value))
	b.when = append(b.when, rightLayout)
}

func (f *Filler) fillFeaturePorts() {
	if !readsCarried(f.Model) {
		return
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(f.Settings.FeaturePorts))) {
		f.Add(featurePortsTable, program.Entry{Match: []program.Match{{Value: port}, {Value: 1}}})
	}
}
