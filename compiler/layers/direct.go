package layers

import (
	"math"
	"slices"

	"coppice/compiler"
	"coppice/compiler/prefix"
	"coppice/compiler/program"
)

// directList makes the first-match lists of a Direct layer. It takes a run of
// splits on one feature as one many-way split, finds that feature's best prefix
// list, and goes on below each prefix knowing only the values that it admits.
type directList struct {
	*Placement
	step   int16
	ranged []bool
	// box holds each feature's values that can reach the node; match what the row asks of them.
	box, match []prefix.Span
	// emit, if set, receives each row's exit while match holds the row.
	emit        func(exit int32)
	rows, limit int

	optimiser *prefix.Optimiser
	// These are stacks, with a part for each many-way split on the way down.
	pieces   []prefix.Piece
	children []child
}

// child is the sub-tree below a piece.
type child struct {
	root int32
	// rows is what each rule for the piece adds, once that is known to be the same for all.
	rows int
	// retests is set if the sub-tree may test the piece's feature again.
	retests bool
}

func (p *Placement) newDirectList(step int, optimiser *prefix.Optimiser) *directList {
	count := len(p.Features)
	list := &directList{
		Placement: p, step: int16(step), limit: math.MaxInt, optimiser: optimiser,
		ranged: make([]bool, count), box: make([]prefix.Span, count), match: make([]prefix.Span, count),
	}
	for _, feature := range p.Layers[p.Table(step)].Ranged {
		list.ranged[feature] = true
	}
	return list
}

func (l *directList) cluster(root int32) {
	for i := range l.Features {
		l.box[i] = prefix.Whole(l.Features[i].Bits)
		l.match[i] = l.box[i]
	}
	for at := root; at != 0; at = l.Parents[at] {
		parent := l.Tree.Nodes[l.Parents[at]]
		if span := &l.box[parent.Feature]; at == parent.Left {
			span.High = min(span.High, parent.Threshold)
		} else {
			span.Low = max(span.Low, parent.Threshold+1)
		}
	}
	l.visit(root)
}

// undecided skips the splits that send all of the box one way.
func (l *directList) undecided(at int32) int32 {
	for l.Steps[at] == l.step {
		switch node := &l.Tree.Nodes[at]; {
		case l.box[node.Feature].High <= node.Threshold:
			at = node.Left
		case l.box[node.Feature].Low > node.Threshold:
			at = node.Right
		default:
			return at
		}
	}
	return at
}

func (l *directList) visit(at int32) {
	if l.rows > l.limit {
		return
	}
	if at = l.undecided(at); l.Steps[at] != l.step {
		if l.rows++; l.emit != nil {
			l.emit(at)
		}
		return
	}
	feature := l.Tree.Nodes[at].Feature
	box, match := l.box[feature], l.match[feature]
	firstPiece := len(l.pieces)
	l.collect(at, feature)
	for _, rule := range l.rules(feature, l.pieces[firstPiece:]) {
		piece, before := firstPiece+rule.Piece, l.rows
		if l.rows += l.children[piece].rows; l.rows > before {
			continue
		}
		l.match[feature], l.box[feature] = rule.Span, rule.Within(l.pieces[piece].Span)
		if l.visit(l.children[piece].root); l.emit == nil && !l.children[piece].retests {
			l.children[piece].rows = l.rows - before
		}
	}
	l.box[feature], l.match[feature] = box, match
	l.pieces, l.children = l.pieces[:firstPiece], l.children[:firstPiece]
}

func (l *directList) rules(feature int32, pieces []prefix.Piece) []prefix.Rule {
	if !l.ranged[feature] {
		return l.optimiser.List(l.match[feature], pieces)
	}
	rules := make([]prefix.Rule, len(pieces))
	for i, piece := range pieces {
		rules[i] = prefix.Rule{Span: piece.Span, Piece: i}
	}
	return rules
}

// collect lists the intervals into which a run of splits cuts a feature.
func (l *directList) collect(at, feature int32) {
	at = l.undecided(at)
	node, box := l.Tree.Nodes[at], l.box[feature]
	if l.Steps[at] != l.step || node.Feature != feature {
		weight, retests := l.guessRows(at, feature)
		l.pieces = append(l.pieces, prefix.Piece{Span: box, Weight: weight})
		l.children = append(l.children, child{root: at, retests: retests})
		return
	}
	l.box[feature] = prefix.Span{Low: box.Low, High: node.Threshold}
	l.collect(node.Left, feature)
	l.box[feature] = prefix.Span{Low: node.Threshold + 1, High: box.High}
	l.collect(node.Right, feature)
	l.box[feature] = box
}

// LikelyPrefixes is about how many prefixes one threshold of a feature of that width adds to an optimal list.
func LikelyPrefixes(bits int) float64 { return 1 + float64(bits-1)/4 }

// guessRows estimates what it costs to repeat a sub-tree's list, in which each split repeats its smaller side.
// It also tells whether the sub-tree tests a feature.
func (l *directList) guessRows(at, feature int32) (rows int32, tests bool) {
	if at = l.undecided(at); l.Steps[at] != l.step {
		return 1, false
	}
	node := &l.Tree.Nodes[at]
	left, leftTests := l.guessRows(node.Left, feature)
	right, rightTests := l.guessRows(node.Right, feature)
	repeats := int32(LikelyPrefixes(l.Features[node.Feature].Bits))
	return min(1<<16, max(left, right)+repeats*min(left, right)), leftTests || rightTests || node.Feature == feature
}

func (layer Layer) directKind(feature int) program.MatchKind {
	if slices.Contains(layer.Ranged, feature) {
		return program.Range
	}
	return program.Ternary
}

func (layer Layer) directKeys(b *compiler.Builder) (keys []program.Key) {
	for _, feature := range layer.Features {
		keys = append(keys, b.FeatureKey(feature, layer.directKind(feature)))
	}
	return keys
}

// directRows writes the entries of some clusters of a Direct layer.
func (w *rowWriter) directRows(optimiser *prefix.Optimiser) {
	list, layer := w.newDirectList(w.step, optimiser), w.Layers[w.Table(w.step)]
	list.emit = func(exit int32) {
		match := w.add(exit)
		for i, feature := range layer.Features {
			if list.ranged[feature] {
				match[i] = list.match[feature].Range()
			} else {
				match[i] = list.match[feature].Ternary(w.Features[feature].Bits)
			}
		}
	}
	for _, root := range w.roots {
		first := len(w.rows)
		list.cluster(root)
		if w.table.Prioritised() {
			prefix.Prioritise(w.rows[first:], w.table.Keys)
		}
		w.state++
	}
}
