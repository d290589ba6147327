package drift

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const testBins = 8

// tilted moves a share of an even histogram's packets from its lower half to its upper half.
func tilted(share float64) []float64 {
	shares := make([]float64, testBins)
	for bin := range shares {
		shares[bin] = (1 + math.Copysign(2, float64(bin-testBins/2))*share) / testBins
	}
	return shares
}

// sample draws packets one by one, or for large windows from the normal approximation.
func sample(random *rand.Rand, shares []float64, packets int) []uint64 {
	counts := make([]uint64, len(shares))
	if packets > 10_000 {
		for bin, share := range shares {
			mean := share * float64(packets)
			counts[bin] = uint64(max(0, mean+random.NormFloat64()*math.Sqrt(mean)))
		}
		return counts
	}
	for range packets {
		bin, left := 0, random.Float64()
		for ; bin < len(shares)-1 && left >= shares[bin]; bin++ {
			left -= shares[bin]
		}
		counts[bin]++
	}
	return counts
}

// stream feeds a detector two features, of which only "moving" ever changes.
type stream struct {
	*Detector
	random   *rand.Rand
	verdicts []Verdict
	moving   [][]uint64
}

func newStream(seed uint64, trainingRows int) *stream {
	s := &stream{random: rand.New(rand.NewPCG(seed, 5))}
	var baseline [][]uint64
	if trainingRows > 0 {
		baseline = [][]uint64{sample(s.random, tilted(0), trainingRows), sample(s.random, tilted(0), trainingRows)}
	}
	s.Detector = NewDetector(Sensitivity{}, baseline)
	return s
}

func (s *stream) feed(windows, packets int, shift float64) Verdict {
	for range windows {
		s.moving = append(s.moving, sample(s.random, tilted(shift), packets))
		s.verdicts = append(s.verdicts, s.Judge([]Histogram{
			{Feature: "still", Counts: sample(s.random, tilted(0), packets)}, {Feature: "moving", Counts: s.moving[len(s.moving)-1]},
		}))
	}
	return s.verdicts[len(s.verdicts)-1]
}

func (s *stream) wantAlarms(t *testing.T, want ...int) {
	t.Helper()
	var got []int
	for i, verdict := range s.verdicts {
		if verdict.Drift {
			got = append(got, i)
			if !slices.Equal(verdict.Moved, []string{"moving"}) {
				t.Errorf("window %d blames %v", i, verdict.Moved)
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("alarms in windows %v, want %v", got, want)
	}
}

func TestOneLastingChangeIsOneAlarm(t *testing.T) {
	s := newStream(1, 5000)
	s.feed(10, 2000, 0)
	s.feed(1, 2000, 0.2) // the change falls inside this window
	if last := s.feed(39, 2000, 0.4); last.State != Drifted {
		t.Errorf("the state is %s while the change lasts", last.State)
	}
	if last := s.feed(20, 2000, 0); last.State != Steady {
		t.Errorf("the state is %s after the traffic came back", last.State)
	}
	s.wantAlarms(t, 10, 50)
}

func TestSlowShiftIsFoundOnce(t *testing.T) {
	for _, packets := range []int{100, 10_000_000} {
		s := newStream(2, 1000)
		s.feed(10, packets, 0)
		for window := range 50 {
			s.feed(1, packets, 0.4*float64(window+1)/50)
		}
		s.feed(10, packets, 0.4)
		first := slices.IndexFunc(s.verdicts, func(v Verdict) bool { return v.Drift })
		if first < 10 || first >= 60 {
			t.Fatalf("the first alarm is in window %d", first)
		}
		s.wantAlarms(t, first)
		t.Logf("windows of %d: found after %d of the shift's 50 windows", packets, first-9)
	}
}

func TestSmallWanderInHugeWindowsIsQuiet(t *testing.T) {
	const packets = 10_000_000
	s := newStream(3, 65536)
	for range 500 {
		s.feed(1, packets, 0.01*(2*s.random.Float64()-1))
	}
	s.feed(5, packets, 0.15)
	s.wantAlarms(t, 500)
}

func TestWindowsOfUnequalSizeAreQuiet(t *testing.T) {
	s := newStream(4, 1000)
	for range 500 {
		s.feed(1, []int{50, 300, 1_000_000}[s.random.IntN(3)], 0)
	}
	s.wantAlarms(t)
}

func TestTooLittleTrafficGetsNoVerdict(t *testing.T) {
	s := newStream(5, 1000)
	for _, packets := range []int{0, DefaultMinCount - 1} {
		if verdict := s.feed(1, packets, 0.5); verdict.State != NoVerdict || verdict.Drift {
			t.Errorf("%d packets: got %+v", packets, verdict)
		}
	}
}

func TestBaselineIsLearnedFromTheFirstWindows(t *testing.T) {
	s := newStream(6, 0)
	if verdict := s.feed(LearningWindows, 500, 0.3); verdict.State != Learning || !verdict.Learned {
		t.Errorf("got %+v while learning", verdict)
	}
	if verdict := s.feed(5, 500, 0.3); verdict.State != Steady || !verdict.Learned {
		t.Errorf("got %+v after learning", verdict)
	}
	s.feed(5, 500, 0)
	s.wantAlarms(t, LearningWindows+5)
}
