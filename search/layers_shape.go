package search

import (
	"math"
	"slices"
	"sort"

	"coppice/compiler/layers"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
	"coppice/search/packing"
)

const (
	// A stage has 24 TCAM blocks, each about 5 bytes wide, so a wide key leaves few rows.
	narrowKeyBytes = 18
	wideKeyBytes   = 50
	// mostLayers bounds the chain on a software switch.
	mostLayers = 20
	// mostRangeBits is the widest key that Tofino matches by range.
	mostRangeBits = 20
	// sizeUnit is the rows of a TCAM block, and mostUnits the largest table.
	sizeUnit  = 512
	mostUnits = 2048
	// watchingSRAM is left in each stage for histograms, if the stage has plenty.
	watchingSRAM = 12
)

func (s *layerSearch) layEmpty(shape layers.Shape) (*program.Program, *resources.Layout, error) {
	plan, layout, err := s.lay(s.Model, s.encoding(&layers.Placement{Shape: shape, Features: s.Model.Features}))
	if err != nil {
		return nil, nil, err
	}
	return plan.Program, layout, nil
}

// smallest is the shape with the least memory in each table.
func smallest(shape layers.Shape) layers.Shape {
	shape.Layers = slices.Clone(shape.Layers)
	for i := range shape.Layers {
		shape.Layers[i].Size = sizeUnit
		if len(shape.Layers[i].Ranged) > 0 {
			shape.Layers[i].Size = sizeUnit / 8
		}
	}
	return shape
}

// directLayers shares out the features, the most valuable first, among Direct
// layers with keys of so many bytes, or of fewer if the budget does not hold those.
func (s *layerSearch) directLayers(bytes int) (direct []layers.Layer, err error) {
	const widest = 4
	for ; ; bytes = bytes * 3 / 4 {
		direct = nil
		for left := s.source.Ranking(); len(left) > 0; {
			var features []int
			features, left = fillKey(s.Model.Features, left, max(bytes, widest))
			direct = append(direct, layers.Layer{Kind: layers.Direct, Features: features})
		}
		if _, _, err = s.layEmpty(smallest(layers.Shape{Layers: direct[:1], Rounds: 1})); err == nil || bytes <= widest {
			return direct, err
		}
	}
}

// fillKey takes each candidate feature in turn that a key of so many bytes still holds.
func fillKey(features []model.Feature, candidates []int, bytes int) (taken, left []int) {
	for _, feature := range candidates {
		if width := (features[feature].Bits + 7) / 8; width <= bytes {
			taken, bytes = append(taken, feature), bytes-width
		} else {
			left = append(left, feature)
		}
	}
	slices.Sort(taken)
	return taken, left
}

// ranged is a Direct layer with the bit threshold lowered to a byte.
func (s *layerSearch) ranged(layer layers.Layer) layers.Layer {
	for _, feature := range layer.Features {
		if bits := s.Model.Features[feature].Bits; bits > 8 && (bits <= mostRangeBits || !s.chip().Hardware()) {
			layer.Ranged = append(layer.Ranged, feature)
		}
	}
	return s.withoutCostlyFlag(layer)
}

// withoutCostlyFlag drops a layer's least valuable flag if it alone widens the key by a block. That
// would cost rows, and beside ranges only luck decides whether the P4 compiler finds a nibble for it.
func (s *layerSearch) withoutCostlyFlag(layer layers.Layer) layers.Layer {
	if len(layer.Ranged) == 0 {
		return layer
	}
	blocks := func(layer layers.Layer) int {
		if _, layout, err := s.layEmpty(smallest(layers.Shape{Layers: []layers.Layer{layer}, Rounds: 1})); err == nil {
			return layout.TCAMBlocks
		}
		return math.MaxInt
	}
	whole := blocks(layer)
	for _, feature := range slices.Backward(s.source.Ranking()) {
		if at := slices.Index(layer.Features, feature); at >= 0 && s.Model.Features[feature].Bits <= 4 {
			narrower := layer
			narrower.Features = slices.Delete(slices.Clone(layer.Features), at, at+1)
			if blocks(narrower) < whole {
				return narrower
			}
		}
	}
	return layer
}

// marksLayer returns a Marks layer on a Direct layer's best features, as many as a stage has ternary tables.
func (s *layerSearch) marksLayer(direct layers.Layer) layers.Layer {
	const ternaryTables = 8
	features := slices.DeleteFunc(s.source.Ranking(), func(f int) bool { return !slices.Contains(direct.Features, f) })
	features = slices.Sorted(slices.Values(features[:min(len(features), ternaryTables)]))
	return layers.Layer{Kind: layers.Marks, Features: features, Marks: s.source.Marks(features, 24)}
}

// fittingMixes gives comparators to the most features that the chip's PHV holds, or returns nil if none can have any.
func (s *layerSearch) fittingMixes(first layers.Layer) [][]int {
	for features := s.source.Ranking(); len(features) > 0; features = features[:len(features)*3/4] {
		shape := layers.Shape{Layers: []layers.Layer{first, {Kind: layers.Compare}}, Mixes: s.source.Mixes(features), Rounds: 1}
		if _, _, err := s.layEmpty(smallest(shape)); !shortOf(err, resources.Containers, resources.Operations, resources.ActionData) {
			return shape.Mixes
		}
	}
	return nil
}

// mostRoom is how many entries one bank of each layer can have, if the table takes all that is left of its stage.
func (s *layerSearch) mostRoom(shape layers.Shape) ([]int, error) {
	p, layout, err := s.layEmpty(smallest(shape))
	if err != nil {
		return nil, err
	}
	room, names := make([]int, len(shape.Layers)), s.encoding(nil)
	for i := range room {
		table := p.Tables[p.TableIndex(names.TableName(i))]
		place := layout.Steps[slices.IndexFunc(p.Steps, func(step program.Step) bool { return step.Table == table.Name })]
		tcam, sram := s.spare(layout, place)
		unit := table.Size
		units := sort.Search(mostUnits, func(units int) bool {
			if table.Size = (units + 1) * unit; table.RangeEntries > 0 {
				table.RangeEntries = table.Size
			}
			cost := resources.TableCost(s.chip(), p, &table)
			return cost.TCAMBlocks > tcam || cost.SRAMBlocks > sram
		})
		room[i] = max(1, units) * unit / 2
	}
	return room, nil
}

// spare is the blocks that a placed table may grow to. A software switch reads
// ternary entries one by one, so it gets no more of them than a chip.
func (s *layerSearch) spare(layout *resources.Layout, place resources.Placement) (tcam, sram int) {
	if !s.chip().Hardware() {
		tofino, _ := resources.ChipOf(resources.Tofino1)
		return tofino.TCAMBlocks, 1 << 20
	}
	free, used := s.Budget.Free(s.chip(), place.First), layout.PerStage[place.First]
	return free.TCAMBlocks - used.TCAMBlocks + place.TCAMBlocks,
		free.SRAMBlocks - used.SRAMBlocks + place.SRAMBlocks - min(watchingSRAM, free.SRAMBlocks/6)
}

// sized cuts a shape down to the layers and rounds that a packing uses. Each table
// gets headroom for a retrained tree, and a round size, within the room that it has.
func sized(shape layers.Shape, figures packing.Figures, room []int) layers.Shape {
	shape.Rounds = len(figures.RoundShares)
	if unused := slices.Index(figures.EntriesByLayer, 0); unused > 0 {
		shape.Layers = shape.Layers[:unused]
	}
	if shape = smallest(shape); len(shape.Layers) == 1 {
		shape.Mixes = nil
	}
	for i := range shape.Layers {
		layer, entries := &shape.Layers[i], figures.EntriesByLayer[i]
		wanted, unit := 2*entries*5/4, layer.Size
		if layer.Kind == layers.Compare {
			// SRAM is plentiful, and comes in larger steps.
			for wanted, unit = 2*entries*3/2, 2*sizeUnit; unit*4 < wanted; {
				unit *= 2
			}
		}
		layer.Size = min(2*room[i], (wanted+unit-1)/unit*unit)
	}
	return shape
}
