package drift

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Defaults of a detector.
const (
	DefaultFalseAlarmRate = 0.0005
	DefaultMinChange      = 0.1
	DefaultMinCount       = 50
	// LearningWindows is how many windows make the baseline of a model that has none.
	LearningWindows = 5
)

const (
	// recentWindows is how many windows before it a window is compared with, pooled.
	recentWindows = 6
	// noiseWindows is how many differences between neighbouring windows measure
	// burstiness, and ampleNoise how many it takes to spare the largest.
	noiseWindows, ampleNoise = 32, 6
	// burstyNoise is more noise than independent packets usually make.
	burstyNoise = 3
	// calmShare is the share of the threshold that drifted traffic must stay under, for
	// more than recentWindows, to be steady again. A change at the edge is then one alarm.
	calmShare = 0.85
)

// Sensitivity says what raises an alarm. Zero fields take the defaults.
type Sensitivity struct {
	// FalseAlarmRate is the chance of an alarm in a window of unchanged traffic whose packets are independent.
	FalseAlarmRate float64 `toml:"false_alarm_rate"`
	// MinChange is the least share of packets that must change bins in some feature.
	MinChange float64 `toml:"min_change"`
	// MinCount is the fewest packets or flows in a window that gets a verdict.
	MinCount int `toml:"min_count"`
}

// Check refuses figures that mean nothing.
func (s Sensitivity) Check() error {
	switch {
	case !(s.FalseAlarmRate >= 0 && s.FalseAlarmRate <= 0.5):
		return fmt.Errorf("the false-alarm rate is %v; it must be from 0 to 0.5", s.FalseAlarmRate)
	case !(s.MinChange >= 0 && s.MinChange < 1):
		return fmt.Errorf("the least change is %v; it must be a share under 1", s.MinChange)
	case s.MinCount < 0:
		return fmt.Errorf("the least count is %d; it cannot be negative", s.MinCount)
	}
	return nil
}

func (s Sensitivity) withDefaults() Sensitivity {
	return Sensitivity{
		cmp.Or(s.FalseAlarmRate, DefaultFalseAlarmRate), cmp.Or(s.MinChange, DefaultMinChange), cmp.Or(s.MinCount, DefaultMinCount),
	}
}

// Detector is the default detector. It compares each feature's histogram with the
// windows just before, for sudden change, and with the baseline, for slow change.
// A difference counts if chance does not explain it and it is large enough to matter.
type Detector struct {
	sensitivity Sensitivity
	features    []track
	learned     bool
	// learning counts the windows that the baseline still lacks.
	learning int
	// unrest counts the calm windows that drifted traffic still needs to be steady.
	unrest int
	// settling is set after an alarm, whose window may hold traffic from both sides of the change.
	settling bool
}

// track is what is known of one feature.
type track struct {
	baseline []uint64
	previous counts
	// recent holds the last windows since the last alarm.
	recent []counts
	// noise holds how much neighbouring windows differed, where independent packets give 1.
	noise []float64
}

// NewDetector takes each feature's baseline counts, or nil to learn them from the first windows.
func NewDetector(sensitivity Sensitivity, baseline [][]uint64) *Detector {
	d := &Detector{sensitivity: sensitivity.withDefaults()}
	if baseline == nil {
		d.learned, d.learning = true, LearningWindows
	}
	for _, counts := range baseline {
		d.features = append(d.features, track{baseline: counts})
	}
	return d
}

// Judge gives the verdict on the next window, and fills in its histograms' baselines and distances.
func (d *Detector) Judge(histograms []Histogram) Verdict {
	verdict := Verdict{State: NoVerdict, Learned: d.learned}
	if len(histograms) == 0 {
		return verdict
	}
	if d.features == nil {
		d.features = make([]track, len(histograms))
	}
	windows := make([]counts, len(histograms))
	for i := range histograms {
		windows[i] = countsOf(histograms[i].Counts)
		d.describe(&histograms[i], windows[i], &d.features[i], &verdict)
	}
	switch {
	case windows[0].total() < float64(d.sensitivity.MinCount):
		return verdict
	case d.learning > 0:
		d.learn(histograms)
		verdict.State = Learning
	default:
		d.decide(histograms, windows, &verdict)
	}
	for i := range d.features {
		d.features[i].remember(windows[i], verdict.Drift || d.settling)
	}
	d.settling = verdict.Drift
	return verdict
}

func (d *Detector) describe(h *Histogram, window counts, t *track, verdict *Verdict) {
	if t.previous != nil {
		h.FromPrevious = variation(window, t.previous)
	}
	if d.learning == 0 {
		h.Baseline, h.FromBaseline = t.baseline, variation(window, countsOf(t.baseline))
	}
	verdict.FromPrevious, verdict.FromBaseline = max(verdict.FromPrevious, h.FromPrevious), max(verdict.FromBaseline, h.FromBaseline)
}

func (d *Detector) learn(histograms []Histogram) {
	d.learning--
	for i, h := range histograms {
		if t := &d.features[i]; t.baseline == nil {
			t.baseline = slices.Clone(h.Counts)
		} else {
			addCounts(t.baseline, h.Counts)
		}
	}
}

func addCounts(sum, more []uint64) {
	for i := range sum {
		sum[i] += more[i]
	}
}

// change is a feature's distance from what was expected, and the distance that would be an alarm.
type change struct {
	feature             string
	distance, threshold float64
}

func (c change) ratio() float64 { return c.distance / c.threshold }

func byRatio(a, b change) int { return cmp.Compare(a.ratio(), b.ratio()) }

func (d *Detector) decide(histograms []Histogram, windows []counts, verdict *Verdict) {
	var changes []change
	var slowest float64
	for i, weight := range d.weights() {
		sudden, slow := d.examine(&d.features[i], windows[i], weight)
		slowest = max(slowest, slow.ratio())
		// Traffic that has drifted is no news while it stays so.
		if d.unrest == 0 {
			sudden = greater(sudden, slow)
		}
		sudden.feature = histograms[i].Feature
		changes = append(changes, sudden)
	}
	worst := slices.MaxFunc(changes, byRatio)
	verdict.Distance, verdict.Threshold, verdict.Drift = worst.distance, worst.threshold, worst.ratio() > 1 && !d.settling
	if len(d.features[0].noise) == 0 {
		// Until two windows have shown how bursty the traffic is, no distance means much.
		verdict.State, verdict.Drift = Learning, false
		return
	}
	if verdict.Drift {
		verdict.Moved = moved(changes)
	}
	if verdict.Drift || d.unrest > 0 && slowest > calmShare {
		d.unrest = recentWindows + 1
	} else if d.unrest > 0 {
		d.unrest--
	}
	if verdict.State = Steady; d.unrest > 0 {
		verdict.State = Drifted
	}
}

// examine compares a window with the recent ones and with the baseline. For changes too
// faint for one window, it also takes the last two together, and all the recent ones.
func (d *Detector) examine(t *track, window counts, weight float64) (sudden, slow change) {
	baseline := countsOf(t.baseline)
	if d.learned {
		baseline = baseline.scaled(weight)
	}
	windows := append(slices.Clip(t.recent), window)
	last := func(n int) counts { return pooled(windows[len(windows)-n:]).scaled(weight) }
	sudden = change{threshold: d.sensitivity.MinChange}
	for n := 1; n <= 2 && n < len(windows); n++ {
		sudden = greater(sudden, d.compare(last(n), pooled(windows[:len(windows)-n]).scaled(weight)))
	}
	return sudden, greater(d.compare(last(1), baseline), d.compare(last(len(windows)), baseline))
}

func greater(a, b change) change {
	if b.ratio() > a.ratio() {
		return b
	}
	return a
}

// testsPerFeature is how many comparisons examine makes, among which the false-alarm rate is shared.
const testsPerFeature = 4

// compare gives as its threshold the distance at which a change of this shape would be significant.
func (d *Detector) compare(a, b counts) change {
	c := change{distance: variation(a, b), threshold: d.sensitivity.MinChange}
	if g, freedom := likelihoodRatio(a, b); g > 0 {
		limit := critical(freedom, d.sensitivity.FalseAlarmRate/float64(testsPerFeature*len(d.features)))
		c.threshold = max(c.threshold, c.distance*math.Sqrt(limit/g))
	}
	return c
}

// moved ranks the features that are past their thresholds by how far they moved.
func moved(changes []change) (names []string) {
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(b.distance, a.distance) })
	for _, c := range changes {
		if c.ratio() > 1 {
			names = append(names, c.feature)
		}
	}
	return names
}

// burstiness is how many packets tell as much as one independent packet, by the usual
// noise and by the worst. The very largest may be a real change, and is left out.
func (t *track) burstiness() (usual, worst float64) {
	if len(t.noise) == 0 {
		return 1, 1
	}
	sorted := slices.Sorted(slices.Values(t.noise))
	if len(sorted) >= ampleNoise {
		sorted = sorted[:len(sorted)-1]
	}
	// Long flows make neighbours more alike than windows further apart, and the worst of a few is seldom the worst.
	margin := 1.5 + 2/float64(len(sorted))
	return max(1, sorted[(len(sorted)-1)/2]), max(1, margin*sorted[len(sorted)-1])
}

// weights says what a packet counts for in each feature. Bursts are heavy-tailed,
// so once any feature shows them, a change must stand out from the worst noise.
func (d *Detector) weights() []float64 {
	usual, worst := make([]float64, len(d.features)), make([]float64, len(d.features))
	for i := range d.features {
		usual[i], worst[i] = d.features[i].burstiness()
	}
	if slices.Max(usual) > burstyNoise {
		usual = worst
	}
	for i := range usual {
		usual[i] = 1 / usual[i]
	}
	return usual
}

func (t *track) remember(window counts, afresh bool) {
	if t.previous != nil {
		g, freedom := likelihoodRatio(window, t.previous)
		t.noise = keepLast(append(t.noise, g/freedom), noiseWindows)
	}
	if afresh {
		t.recent = nil
	}
	t.previous, t.recent = window, keepLast(append(t.recent, window), recentWindows)
}

func keepLast[T any](items []T, n int) []T { return slices.Delete(items, 0, max(0, len(items)-n)) }
