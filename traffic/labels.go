package traffic

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"coppice/model"
)

// labeller collects one task's labels. Spellings with one classKey are one class, named by the commonest.
type labeller struct {
	task string
	// known is the number of classes that a model has already named and ordered.
	known   int
	classes []string
	byKey   map[string]int16
	byCell  map[string]*spelling
}

type spelling struct {
	class int16
	uses  int
}

func newLabeller(task model.Task) *labeller {
	l := &labeller{
		task: task.Name, known: len(task.Classes), classes: slices.Clone(task.Classes),
		byKey: map[string]int16{}, byCell: map[string]*spelling{},
	}
	for class, name := range task.Classes {
		l.byKey[classKey(name)], l.byCell[name] = int16(class), &spelling{class: int16(class)}
	}
	return l
}

// classKey is equal for labels that differ in case, spacing or a final full stop, or as 1.0 from 1.
func classKey(cell string) string {
	return strings.ToLower(className(strings.TrimSuffix(norm.NFKC.String(tidy(cell)), ".")))
}

// className is a label in its plain spelling, or empty if it is absent.
func className(cell string) string {
	name := tidy(cell)
	value, err := strconv.ParseFloat(strings.Replace(name, ",", ".", 1), 64)
	switch {
	case err != nil || math.IsInf(value, 0) || math.Abs(value) >= 1<<53:
		return name
	case math.IsNaN(value):
		return ""
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// SameClass reports whether two labels are spellings of one class.
func SameClass(a, b string) bool { return classKey(a) == classKey(b) }

func (l *labeller) classOf(cell string) (int16, error) {
	if s, ok := l.byCell[cell]; ok {
		s.uses++
		return s.class, nil
	}
	if !utf8.ValidString(cell) {
		// Labels in an older code page would all look alike.
		return 0, fmt.Errorf("the label %.40q is not in UTF-8: write it again in that encoding, as \"CSV UTF-8\" in a spreadsheet does", cell)
	}
	cell = strings.Clone(cell)
	class := int16(Missing)
	if key := classKey(cell); key != "" {
		var ok bool
		if class, ok = l.byKey[key]; !ok {
			if len(l.classes) == l.known+model.MaxClasses {
				return 0, fmt.Errorf("%.40q is one more than the %d classes that a model can have: is this the label?", cell, model.MaxClasses)
			}
			class = int16(len(l.classes))
			l.classes, l.byKey[key] = append(l.classes, className(cell)), class
		}
	}
	l.byCell[cell] = &spelling{class, 1}
	return class, nil
}

// settleNames names each new class by its commonest spelling, and notes the others.
func (l *labeller) settleNames(d *Dataset) {
	uses := make([]map[string]int, len(l.classes))
	for class := range uses {
		uses[class] = map[string]int{}
	}
	for cell, s := range l.byCell {
		if int(s.class) >= l.known {
			uses[s.class][className(cell)] += s.uses
		}
	}
	for class := l.known; class < len(l.classes); class++ {
		names := slices.SortedFunc(maps.Keys(uses[class]), func(a, b string) int {
			return cmp.Or(uses[class][b]-uses[class][a], cmp.Compare(a, b))
		})
		if l.classes[class] = names[0]; len(names) > 1 {
			d.note("the labels %.40q count as %.40q", names[1:], names[0])
		}
	}
}

// appendClasses appends the classes of a column's cells.
func (l *labeller) appendClasses(classes []int16, cells ...string) ([]int16, error) {
	for _, cell := range cells {
		class, err := l.classOf(cell)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", l.task, err)
		}
		classes = append(classes, class)
	}
	return classes, nil
}

// finish adds the task to the data, and puts its new classes in order.
func (l *labeller) finish(d *Dataset) {
	l.settleNames(d)
	sorted := slices.Clone(l.classes)
	slices.SortFunc(sorted[l.known:], compareClasses)
	places := make([]int16, len(sorted))
	for class, name := range l.classes {
		places[class] = int16(slices.Index(sorted, name))
	}
	task := model.Task{Name: l.task, Classes: sorted}
	if d.FirstPackets != nil {
		d.FirstPackets.addTask(task, places)
	}
	if missing := d.addTask(task, places); missing > 0 {
		d.note("%d rows have no label %q", missing, l.task)
	}
	if l.known > 0 && len(sorted) > l.known {
		d.note("the model has no class for the labels %.40q; it has %.40q", sorted[l.known:], sorted[:l.known])
	}
}

// addTask moves the task's labels to their classes' places, and counts the missing ones.
func (d *Dataset) addTask(task model.Task, places []int16) (missing int) {
	labels := d.Labels[len(d.Tasks)]
	d.Tasks = append(d.Tasks, task)
	for row, class := range labels {
		if class == Missing {
			missing++
		} else {
			labels[row] = places[class]
		}
	}
	return missing
}

// compareClasses puts numbers in their order, and harmless traffic first: of two classes, scores are those of the second.
func compareClasses(a, b string) int {
	rank := func(name string) float64 {
		if slices.Contains([]string{"benign", "normal", "legitimate", "background"}, classKey(name)) {
			return math.Inf(-1)
		}
		if value, err := strconv.ParseFloat(name, 64); err == nil {
			return value
		}
		return math.Inf(1)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(strings.ToLower(a), strings.ToLower(b)))
}

func (d *Dataset) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}
