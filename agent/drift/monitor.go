package drift

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/histogram"
	"coppice/compiler/program"
	"coppice/model"
)

// DefaultWindow is how long a live window lasts.
const DefaultWindow = time.Minute

// maxStretch is how many times its length a window may last while it waits for its minimum count.
const maxStretch = 10

// Options configures a Monitor.
type Options struct {
	// Window is DefaultWindow if zero.
	Window time.Duration
	// Poll is the time between readings. The reading nearest to a window's end closes it.
	Poll time.Duration
	Sensitivity
}

// Monitor makes windows from differences between readings of a device's counters,
// which it never resets. It has no goroutine or clock, and is not safe for concurrent use.
type Monitor struct {
	options Options
	program *program.Program
	last    [][]uint64
	// banks says what each bank's cells mean. Both are the same epoch until the model or the edges change.
	banks [2]*epoch
	// epochs ends with the live one, after those that may have counts to report.
	epochs []*epoch
	start  time.Time
	index  int
}

// epoch is a stretch of time in which counts mean the same, and can be added and compared.
type epoch struct {
	meaning
	detector *Detector
	totals   Counts
	pending  Window
}

type meaning struct {
	// name and rootCounts tell one model from the next, however it is pruned, so that each learns its own baseline.
	name       string
	rootCounts []float64
	classes    []string
	// places holds the watched features' places in the model, and bins their histograms without counts.
	places   []int
	bins     []Histogram
	baseline [][]uint64
}

// NewMonitor returns a Monitor that knows no plan yet.
func NewMonitor(options Options) *Monitor {
	if options.Window == 0 {
		options.Window = DefaultWindow
	}
	options.Sensitivity = options.withDefaults()
	return &Monitor{options: options}
}

// Activate says that a bank's cells count for a plan from now on. Call it from the
// installer's Activating hook, once a reading has collected what the bank counted before.
func (m *Monitor) Activate(plan *compiler.Plan, settings compiler.Settings, bank int) {
	if m.program != nil && !slices.Equal(m.program.Counters, plan.Program.Counters) {
		m.banks = [2]*epoch{}
	}
	m.program = plan.Program
	meant := meaningOf(plan, settings)
	if len(m.epochs) == 0 || !reflect.DeepEqual(m.live().meaning, meant) {
		next := &epoch{meaning: meant, detector: NewDetector(m.options.Sensitivity, meant.baseline)}
		next.totals, next.pending = next.noCounts(), next.emptyWindow()
		m.epochs = append(m.epochs, next)
	}
	m.banks[bank] = m.live()
}

func (m *Monitor) live() *epoch { return m.epochs[len(m.epochs)-1] }

func meaningOf(plan *compiler.Plan, settings compiler.Settings) meaning {
	deployed := plan.Model
	meant := meaning{name: deployed.Name, classes: deployed.Tasks[0].Classes, places: histogram.Of(plan.Program, deployed).Features}
	if deployed.Tree != nil {
		meant.rootCounts = slices.Clone(deployed.Tree.CountsAt(0))
	}
	for _, feature := range meant.places {
		edges := histogram.Edges(deployed, feature, settings)
		meant.bins = append(meant.bins, binsOf(deployed.Features[feature], edges))
		if deployed.Baseline != nil && slices.Equal(edges, deployed.Baseline.Histograms[feature].Edges) {
			meant.baseline = append(meant.baseline, deployed.Baseline.Histograms[feature].Counts)
		}
	}
	if len(meant.baseline) < len(meant.places) {
		meant.baseline = nil
	}
	return meant
}

func binsOf(feature model.Feature, edges []uint32) Histogram {
	h := Histogram{Feature: feature.Name, Edges: edges}
	if scale := feature.Scale; scale != nil && len(scale.Edges) > 0 {
		for _, edge := range edges {
			h.RealEdges = append(h.RealEdges, scale.Edges[min(int64(edge), int64(len(scale.Edges)-1))])
		}
	}
	return h
}

func (e *epoch) noCounts() Counts {
	counts := Counts{Classes: make(map[string]uint64, len(e.classes)), Reasons: map[string]uint64{}}
	for _, class := range e.classes {
		counts.Classes[class] = 0
	}
	return counts
}

func (e *epoch) emptyWindow() Window {
	window := Window{Format: Format, Counts: e.noCounts(), State: NoVerdict}
	for _, h := range e.bins {
		h.Counts = make([]uint64, len(h.Edges)+1)
		window.Histograms = append(window.Histograms, h)
	}
	return window
}

// Reloaded says that a program was loaded, so its counters start from zero and its banks mean nothing yet.
func (m *Monitor) Reloaded() { m.last, m.banks, m.program = [][]uint64{}, [2]*epoch{}, nil }

// Observe takes a reading of the counters, and returns the windows that end with it: usually
// none or one, and after a change of model or edges one more, for what was counted before.
// The first reading only marks the start.
func (m *Monitor) Observe(now time.Time, counters [][]uint64) []Window {
	m.Collect(counters)
	if m.start.IsZero() || now.Before(m.start) {
		m.start = now
	}
	age := now.Sub(m.start) + min(m.options.Poll, m.options.Window)/2
	if len(m.epochs) == 0 || age < m.options.Window || age < maxStretch*m.options.Window && m.awaitsCounts() {
		return nil
	}
	return m.Close(now)
}

func (m *Monitor) awaitsCounts() bool {
	histograms := m.live().pending.Histograms
	return len(histograms) > 0 && countsOf(histograms[0].Counts).total() < float64(m.options.MinCount)
}

// Collect adds a reading of the counters to the open window.
func (m *Monitor) Collect(counters [][]uint64) {
	last := m.last
	if m.last = counters; last == nil || m.program == nil || !fits(m.program, counters) {
		return
	}
	cells := growth(last, counters)
	for bank, e := range m.banks {
		if e != nil {
			e.collect(m.program, cells, bank)
		}
	}
	for _, counts := range []*Counts{&m.live().pending.Counts, &m.live().totals} {
		for reason, count := range compiler.UnclassifiedCounts(m.program, cells) {
			if counts.Unclassified += count; count > 0 {
				counts.Reasons[reason] += count
			}
		}
		if counter := m.program.CounterIndex(flow.NoSlotCounter); counter >= 0 {
			counts.NoSlot += cells[counter][0]
		}
	}
}

func fits(p *program.Program, counters [][]uint64) bool {
	return slices.EqualFunc(p.Counters, counters, func(c program.Counter, cells []uint64) bool { return c.Size == len(cells) })
}

// growth is how much each cell has counted. A cell that fell has wrapped at 32 or 64
// bits if it was near that end; otherwise the device has restarted, and all cells with it.
func growth(before, after [][]uint64) [][]uint64 {
	if !slices.EqualFunc(before, after, func(a, b []uint64) bool { return len(a) == len(b) }) {
		return after
	}
	grown := make([][]uint64, len(after))
	for i := range after {
		grown[i] = make([]uint64, len(after[i]))
		for cell, now := range after[i] {
			was, top := before[i][cell], uint64(math.MaxUint64)
			if now < was && was <= math.MaxUint32 {
				top = math.MaxUint32
			}
			if grown[i][cell] = (now - was) & top; now < was && grown[i][cell] > math.MaxUint32/4 {
				return after
			}
		}
	}
	return grown
}

func (e *epoch) collect(p *program.Program, cells [][]uint64, bank int) {
	for class, count := range compiler.ClassCounts(p, cells, 0, bank)[:len(e.classes)] {
		e.pending.Classes[e.classes[class]] += count
		e.totals.Classes[e.classes[class]] += count
	}
	for i, feature := range e.places {
		addCounts(e.pending.Histograms[i].Counts, histogram.Counts(p, cells, feature, bank))
	}
}

// Close ends the open window whatever its age, and returns it as Observe does.
func (m *Monitor) Close(now time.Time) (windows []Window) {
	for _, e := range m.epochs {
		window := e.pending
		e.pending = e.emptyWindow()
		if e == m.live() {
			window.Verdict = e.detector.Judge(window.Histograms)
		} else if window.empty() {
			continue
		}
		window.Index, window.Start, window.End = m.index, m.start, now
		windows = append(windows, window)
		m.index++
	}
	if len(m.epochs) > 0 {
		live := m.live()
		m.epochs = slices.DeleteFunc(m.epochs, func(e *epoch) bool { return e != live && !slices.Contains(m.banks[:], e) })
	}
	m.start = now
	return windows
}

func (w *Window) empty() bool {
	return w.Total() == 0 && (len(w.Histograms) == 0 || slices.Max(w.Histograms[0].Counts) == 0)
}

// Total is the number of packets, classified or not.
func (c Counts) Total() uint64 {
	total := c.Unclassified
	for _, count := range c.Classes {
		total += count
	}
	return total
}

// Totals is all that was counted since the model or its edges last changed.
func (m *Monitor) Totals() Counts {
	if len(m.epochs) == 0 {
		return Counts{}
	}
	totals := m.live().totals
	totals.Classes, totals.Reasons = maps.Clone(totals.Classes), maps.Clone(totals.Reasons)
	return totals
}
