package cart_test

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"coppice/model"
	"coppice/model/treetest"
	"coppice/traffic"
	"coppice/train/cart"
	"coppice/train/score"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// noisyRows follows a rule of the first two features, but for a share of random labels.
func noisyRows(seed uint64, rows, classes int, noise float64) *traffic.Dataset {
	random := rand.New(rand.NewPCG(seed, 0))
	d := &traffic.Dataset{
		Features: treetest.Carried(8, 32, 1, 16), Columns: make([][]uint32, 4), Packets: model.AllIP,
		Tasks: []model.Task{{Classes: model.NumberedClasses(classes)}}, Labels: make([][]int16, 1),
	}
	for row := range rows {
		for i, feature := range d.Features {
			d.Columns[i] = append(d.Columns[i], random.Uint32()&feature.Max())
		}
		class := int(d.Columns[0][row]/100+d.Columns[1][row]>>31) % classes
		if random.Float64() < noise {
			class = random.IntN(classes)
		}
		d.Labels[0] = append(d.Labels[0], int16(class))
	}
	return d
}

// impurityAfter is the weighted Gini impurity of a split, by the book.
func impurityAfter(d *traffic.Dataset, rows []int, weights []float64, feature int, threshold uint32) (impurity float64) {
	sides := [2][]float64{make([]float64, len(weights)), make([]float64, len(weights))}
	for _, row := range rows {
		side := sides[0]
		if d.Columns[feature][row] > threshold {
			side = sides[1]
		}
		side[d.Labels[0][row]] += weights[d.Labels[0][row]]
	}
	for _, side := range sides {
		total := 0.0
		for _, weight := range side {
			total += weight
		}
		for _, weight := range side {
			impurity += weight * (1 - weight/max(total, 1e-9))
		}
	}
	return impurity
}

func TestEverySplitIsTheBestOne(t *testing.T) {
	d, weights := noisyRows(1, 200, 5, 0.5), []float64{1, 2.5, 0.5, 1, 7}
	m, err := cart.Train(t.Context(), d, cart.Options{Weights: weights})
	must(t, err)
	must(t, m.Validate())
	rowsAt := make([][]int, len(m.Tree.Nodes))
	for row := range d.Len() {
		rowsAt[0] = append(rowsAt[0], row)
	}
	for at, node := range m.Tree.Nodes {
		rows, counts := rowsAt[at], make([]float64, len(weights))
		for _, row := range rows {
			counts[d.Labels[0][row]] += weights[d.Labels[0][row]]
		}
		if !slices.Equal(counts, m.Tree.CountsAt(int32(at))) {
			t.Fatalf("node %d counts %v, want %v", at, m.Tree.CountsAt(int32(at)), counts)
		}
		if node.IsLeaf() {
			continue
		}
		chosen := impurityAfter(d, rows, weights, int(node.Feature), node.Threshold)
		for _, row := range rows {
			for feature, column := range d.Columns {
				if other := impurityAfter(d, rows, weights, feature, column[row]); other < chosen-1e-9 {
					t.Fatalf("node %d leaves the impurity %v, but feature %d at %d leaves %v", at, chosen, feature, column[row], other)
				}
			}
			child := node.Right
			if d.Columns[node.Feature][row] <= node.Threshold {
				child = node.Left
			}
			rowsAt[child] = append(rowsAt[child], row)
		}
	}
	if accuracy := m.Tree.Tally().Score(model.Accuracy); accuracy != 1 {
		t.Errorf("the whole tree has the accuracy %v on its own rows", accuracy)
	}
}

func TestCoresDoNotChangeTheTree(t *testing.T) {
	d, options := noisyRows(2, 90_000, 3, 0.02), cart.Options{HoldOut: 0.1, Seed: 3, KeepAll: true, MaxDepth: 12}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone, err := cart.Fit(t.Context(), d, options)
	must(t, err)
	runtime.GOMAXPROCS(4)
	shared, err := cart.Fit(t.Context(), d, options)
	if must(t, err); !cmp.Equal(alone, shared) || alone.Tally().Score(model.Accuracy) < 0.97 {
		t.Errorf("%d leaves on one core and %d on four, of accuracy %v", alone.Leaves(), shared.Leaves(), alone.Tally().Score(model.Accuracy))
	}
}

func TestNoiseIsPrunedAndHeldOutCountsAreFair(t *testing.T) {
	m, err := cart.Train(t.Context(), noisyRows(3, 10_000, 2, 0.3), cart.Options{HoldOut: cart.DefaultHoldOut})
	must(t, err)
	fresh, _ := score.Model(m, noisyRows(4, 10_000, 2, 0.3))
	// Half of the random labels are right by chance.
	if estimate := m.Tree.Tally().Score(model.Accuracy); m.Tree.Leaves() > 30 || fresh[0].Accuracy < 0.83 || math.Abs(estimate-0.85) > 0.03 {
		t.Errorf("%d leaves have the accuracy %v on fresh rows, and %v by held-out counts", m.Tree.Leaves(), fresh[0].Accuracy, estimate)
	}
}

func TestThresholdOnAScaleIsMidwayInRealValues(t *testing.T) {
	feature := model.Feature{Name: "rate", Bits: 8, Scale: &model.Scale{Edges: []float64{1, 2, 3, 4, 40, 60, 100}}}
	d := &traffic.Dataset{
		Features: []model.Feature{feature}, Columns: [][]uint32{{feature.Encode(0), feature.Encode(101)}},
		Tasks: []model.Task{{Classes: []string{"slow", "fast"}}}, Labels: [][]int16{{0, 1}},
	}
	tree, err := cart.Fit(t.Context(), d, cart.Options{})
	if must(t, err); tree.Classify([]uint32{feature.Encode(30)}) != 0 || tree.Classify([]uint32{feature.Encode(70)}) != 1 {
		t.Errorf("got %+v", tree.Nodes)
	}
}

func TestLimits(t *testing.T) {
	d := noisyRows(5, 2000, 2, 0.5)
	tree, err := cart.Fit(t.Context(), d, cart.Options{MaxDepth: 6, MinLeaf: 40})
	must(t, err)
	for at := range tree.Nodes {
		if counts := tree.CountsAt(int32(at)); counts[0]+counts[1] < 40 || tree.Depths()[at] > 6 {
			t.Fatalf("node %d at depth %d has the rows %v", at, tree.Depths()[at], counts)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := cart.Fit(ended, d, cart.Options{}); err == nil {
		t.Error("training outlived its context")
	}
}

func TestLeaks(t *testing.T) {
	d := noisyRows(6, 1000, 2, 0.1)
	if warnings := cart.Leaks(t.Context(), d); warnings != nil {
		t.Fatalf("got %q", warnings)
	}
	d.Features[0].Name = "Source IP"
	for row, class := range d.Labels[0] {
		d.Columns[1][row], d.Columns[2][row] = uint32(row), uint32(class)
	}
	warnings := strings.Join(cart.Leaks(t.Context(), d), "\n")
	d.Features[1].Name = "Label"
	warnings += strings.Join(cart.Leaks(t.Context(), d), "\n")
	for _, want := range []string{"another label", "an address", "order of the rows", "by itself"} {
		if !strings.Contains(warnings, want) {
			t.Errorf("%q lacks %q", warnings, want)
		}
	}
}
