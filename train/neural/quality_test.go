//go:build soak

package neural

import (
	"fmt"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
)

func TestSoakQualityBesideScikitLearn(t *testing.T) {
	compare := func(name string, make func(t *testing.T) trial, hidden ...int) {
		t.Run(name, func(t *testing.T) {
			r := make(t)
			problem, start := r.problem(t), cpuSeconds(t)
			result, err := MLP(t.Context(), problem, Options{Hidden: hidden, WholeOnly: true})
			check(t, err)
			seconds, task := cpuSeconds(t)-start, result.Tasks[0]
			var peer struct {
				F1      float64
				Seconds float64 `json:"cpu_seconds"`
			}
			r.peer(t, &peer, "mlp", strings.ReplaceAll(strings.Trim(fmt.Sprint(hidden), "[]"), " ", ","))
			t.Logf("weighted F1: float %.4f, 8-bit %.4f in %.2f s of CPU; scikit-learn %.4f in %.2f s; mismatch %.4f, bound %.4f",
				weightedF1(task.Float), weightedF1(task.Quantised), seconds, peer.F1, peer.Seconds, task.Mismatch, task.Bound)
			if weightedF1(task.Quantised) < peer.F1-0.01 {
				t.Error("more than a point behind")
			}
		})
	}
	for _, label := range []string{"label", "attack_cat"} {
		compare("unsw-nb15/"+label, func(t *testing.T) trial { return unswNB15(t).trial(t, label, unswFeatures) }, 16, 8)
	}
	for _, packets := range []int{3, 5, 8} {
		compare(fmt.Sprint("doh/", packets), func(t *testing.T) trial { return doh(t, packets) }, 16)
	}
}

// judgeCascades trains with five seeds and holds the means to the goal.
func judgeCascades(t *testing.T, problem func(seed uint64) Problem) {
	var early, f1, late, raw, calibrated []float64
	for seed := range uint64(5) {
		p := problem(seed)
		result, err := Cascade(t.Context(), p, Options{Seed: seed, WholeOnly: true}, CascadeOptions{})
		check(t, err)
		r := JudgeCascade(result.Network, p.HeldOut)
		early, f1, late = append(early, r.Chosen.EarlyShare), append(f1, r.Chosen.F1), append(late, r.LateF1)
		raw, calibrated = append(raw, r.Raw.Error), append(calibrated, r.Calibrated.Error)
	}
	t.Logf("decided early %.3f; F1 %.4f against %.4f late alone; calibration error %.4f before, %.4f after",
		stat.Mean(early, nil), stat.Mean(f1, nil), stat.Mean(late, nil), stat.Mean(raw, nil), stat.Mean(calibrated, nil))
	if stat.Mean(early, nil) < 0.5 || stat.Mean(f1, nil) < stat.Mean(late, nil)-0.01 {
		t.Error("the goal is half decided early, within a point of the late F1")
	}
}

func TestSoakCascadeOnDoH(t *testing.T) {
	p := doh(t, 5).problem(t)
	p.Channels = 2
	judgeCascades(t, func(uint64) Problem { return p })
}

func TestSoakCascadeOnCaptures(t *testing.T) {
	d := benignAndAttack(t, 3)
	t.Logf("%d flows of 3 packets or more", d.Len())
	judgeCascades(t, func(seed uint64) Problem { return splitProblem(d, seed) })
}
