package traffic

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"coppice/model"
)

// labeller collects one task's labels. Spellings that differ in case or spaces, or as 1.0 from 1, are one class.
type labeller struct {
	task string
	// known is the number of classes that a model has already named and ordered.
	known   int
	classes []string
	byKey   map[string]int16
	byCell  map[string]int16
}

func newLabeller(task model.Task) *labeller {
	l := &labeller{
		task: task.Name, known: len(task.Classes), classes: slices.Clone(task.Classes),
		byKey: map[string]int16{}, byCell: map[string]int16{},
	}
	for class, name := range task.Classes {
		l.byKey[strings.ToLower(className(name))], l.byCell[name] = int16(class), int16(class)
	}
	return l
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
func SameClass(a, b string) bool { return strings.EqualFold(className(a), className(b)) }

func (l *labeller) classOf(cell string) (int16, error) {
	if class, ok := l.byCell[cell]; ok {
		return class, nil
	}
	name, class := className(cell), int16(Missing)
	if name != "" {
		var ok bool
		if class, ok = l.byKey[strings.ToLower(name)]; !ok {
			if len(l.classes) == l.known+model.MaxClasses {
				return 0, fmt.Errorf("%.40q is one more than the %d classes that a model can have: is this the label?", name, model.MaxClasses)
			}
			class = int16(len(l.classes))
			l.classes, l.byKey[strings.ToLower(name)] = append(l.classes, strings.Clone(name)), class
		}
	}
	l.byCell[strings.Clone(cell)] = class
	return class, nil
}

// classes appends the labels of a table's row to buffer[:0].
func (t *table) classes(row []string, places []int, labellers []*labeller, buffer []int16) ([]int16, error) {
	buffer = buffer[:0]
	for i, l := range labellers {
		class, err := l.classOf(row[places[i]])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.place(places[i]), err)
		}
		buffer = append(buffer, class)
	}
	return buffer, nil
}

// finish adds the task to the data, and puts its new classes in order.
func (l *labeller) finish(d *Dataset) {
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
		if slices.Contains([]string{"benign", "normal", "legitimate", "background"}, strings.ToLower(name)) {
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
