package neural

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"coppice/model"
	"coppice/traffic"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// blobs draws heavy-tailed features. Those of class c are large where their place is c, modulo
// the classes. The second task, whose labels are mostly missing, is whether the class is 0.
func blobs(seed uint64, rows, classes int) *traffic.Dataset {
	random := rand.New(rand.NewPCG(seed, 0))
	d := &traffic.Dataset{
		Packets: model.AllIP, Columns: make([][]uint32, 10), Labels: make([][]int16, 2),
		Tasks: []model.Task{{Name: "kind", Classes: model.NumberedClasses(classes)}, {Name: "first", Classes: model.NumberedClasses(2)}},
	}
	for i := range d.Columns {
		d.Features = append(d.Features, model.Feature{Name: fmt.Sprint([]string{"len_", "gap_"}[i%2], i/2+1), Bits: 32})
	}
	for row := range rows {
		class, second := row%classes, int16(traffic.Missing)
		for i := range d.Columns {
			exponent := 6 + random.NormFloat64()
			if i%5 == class {
				exponent += 5
			}
			d.Columns[i] = append(d.Columns[i], uint32(math.Exp(exponent)))
		}
		if random.IntN(5) == 0 {
			second = int16(min(class, 1))
		}
		d.Labels[0], d.Labels[1] = append(d.Labels[0], int16(class)), append(d.Labels[1], second)
	}
	return d
}

func blobProblem(tasks int) Problem {
	p := Problem{Train: blobs(1, 600, 3), HeldOut: blobs(2, 300, 3), Channels: 2}
	for _, d := range []*traffic.Dataset{p.Train, p.HeldOut} {
		d.Tasks, d.Labels = d.Tasks[:tasks], d.Labels[:tasks]
	}
	return p
}

var quick = Options{Epochs: 30, Hidden: []int{6}}

func checkValid(t *testing.T, p Problem, n *model.Network) {
	t.Helper()
	m := p.Train.NewModel()
	m.Network, m.Tasks[0].Classes = n, model.NumberedClasses(n.Heads[0])
	check(t, m.Validate())
}

func TestClassifiersLearnEveryTaskAndSurviveRounding(t *testing.T) {
	p := blobProblem(2)
	for name, train := range map[string]func(context.Context, Problem, Options) (*Result, error){"mlp": MLP, "cnn": CNN} {
		for _, o := range []Options{quick, {Epochs: 30, Hidden: []int{6}, Bits: 4, AfterTraining: true, WholeOnly: true}} {
			result, err := train(t.Context(), p, o)
			check(t, err)
			checkValid(t, p, result.Network)
			for task, r := range result.Tasks {
				if f1 := r.Quantised.Score(model.F1); f1 < 0.95 || r.Float.Score(model.F1) < 0.95 || r.Mismatch > r.Bound+0.01 || r.Bound <= 0 {
					t.Errorf("%s with %+v, task %d: F1 %v, mismatch %v, bound %v", name, o, task, f1, r.Mismatch, r.Bound)
				}
			}
			if len(result.Network.Narrower) > 0 == o.WholeOnly {
				t.Errorf("%s with %+v has %d narrower forms", name, o, len(result.Network.Narrower))
			}
		}
	}
}

func TestOneSeedGivesOneNetwork(t *testing.T) {
	first, err := MLP(t.Context(), blobProblem(1), quick)
	check(t, err)
	second, err := MLP(t.Context(), blobProblem(1), quick)
	check(t, err)
	if !reflect.DeepEqual(first.Network, second.Network) {
		t.Error("two runs differ")
	}
}

func TestCascadeMeetsAPrecision(t *testing.T) {
	p := blobProblem(1)
	result, err := Cascade(t.Context(), p, quick, CascadeOptions{Precision: 0.99})
	check(t, err)
	checkValid(t, p, result.Network)
	if r := JudgeCascade(result.Network, p.HeldOut); r.Chosen.EarlyShare < 0.5 || r.Chosen.EarlyAccuracy < 0.97 || r.LateF1 < 0.95 {
		t.Errorf("%+v, late F1 %v", r.Chosen, r.LateF1)
	}
}

func TestCalibrationCorrectsOverconfidence(t *testing.T) {
	var all []scored
	for i := range 1000 {
		all = append(all, scored{label: min(i%10/7, 1), outputs: []int32{500}}, scored{label: min(i%10, 1), outputs: []int32{-500}})
	}
	c := model.Cascade{Bins: [][]model.ConfidenceBin{binConfidence(all, 0, 0.01)}}
	if high, low := c.Confidence(0, 500), c.Confidence(0, -500); math.Abs(high-0.7) > 0.01 || math.Abs(low-0.1) > 0.01 {
		t.Errorf("scores that are right 70%% and 10%% of the time get %v and %v", high, low)
	}
}

func TestNoveltyFlagsAnUnseenClass(t *testing.T) {
	p := blobProblem(1)
	result, err := Novelty(t.Context(), p, Options{Epochs: 60}, NoveltyOptions{})
	check(t, err)
	checkValid(t, p, result.Network)
	tally := tallies(result.Network.Evaluate, []int{4}, &traffic.Dataset{Columns: blobs(3, 400, 4).Columns, Labels: blobs(3, 400, 4).Labels[:1]})[0]
	for class := range 4 {
		if recall := tally.OfClass(model.Recall, class); recall < 0.85 {
			t.Errorf("class %d has recall %v", class, recall)
		}
	}
}

func TestConstantFeaturesAndTinyDataGiveValidModels(t *testing.T) {
	p := blobProblem(1)
	p.Train, p.HeldOut = p.Train.Subset([]int32{0, 1, 2, 3, 4, 5, 6, 7, 8}), p.HeldOut.Subset(nil)
	clear(p.Train.Columns[0])
	p.Train.Columns[1] = slices.Repeat([]uint32{math.MaxUint32}, 9)
	for _, train := range []func() (*Result, error){
		func() (*Result, error) { return MLP(t.Context(), p, quick) },
		func() (*Result, error) { return Cascade(t.Context(), p, quick, CascadeOptions{}) },
		func() (*Result, error) { return Novelty(t.Context(), p, quick, NoveltyOptions{}) },
	} {
		result, err := train()
		check(t, err)
		checkValid(t, p, result.Network)
	}
}

func TestImpossibleOptionsAreRefused(t *testing.T) {
	for _, o := range []Options{{Bits: 3}, {Hidden: []int{0}}, {LossWeights: []float64{1, 1}}, {LossWeights: []float64{math.NaN()}}, {Kernel: 6}, {Epochs: -1}} {
		if _, err := CNN(t.Context(), blobProblem(1), o); !errors.Is(err, ErrOptions) {
			t.Errorf("%+v gave %v", o, err)
		}
	}
}

func TestKeepSeriesOrdersByPacket(t *testing.T) {
	d := &traffic.Dataset{}
	for i, name := range append(SeriesNames([]string{"len", "gap"}, 3), "port") {
		d.Features, d.Columns = append(d.Features, model.Feature{Name: name}), append(d.Columns, []uint32{uint32(i)})
	}
	channels, err := KeepSeries(d, 2)
	check(t, err)
	if got := d.Row(0, nil); channels != 2 || !slices.Equal(got, []uint32{0, 3, 1, 4}) {
		t.Errorf("%d channels, columns %v", channels, got)
	}
	if _, err := KeepSeries(d, 3); err == nil {
		t.Error("a series that is too short was taken")
	}
}
