package traffic

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"coppice/internal/parallel"
	"coppice/model"
)

// numberColumns names the columns, other than labels and unwanted ones, whose first cells are mostly numbers.
func (d *Dataset) numberColumns(path string, labels, unwanted []string) ([]string, error) {
	t, err := openTable(path, labels)
	if err != nil {
		return nil, err
	}
	defer t.file.close()
	labelColumns, err := t.columns(labels)
	if err != nil {
		return nil, err
	}
	if _, err := without(t.header, unwanted); err != nil {
		return nil, err
	}
	var names, others []string
	for column, name := range t.header {
		switch {
		case name == "" || slices.Contains(labelColumns, column) || hasName(unwanted, name):
		case !t.mostlyNumbers(column):
			others = append(others, name)
		default:
			if _, err := t.column(name); err != nil {
				return nil, fmt.Errorf("%w, or leave both out with --without", err)
			}
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s has no column of numbers beside the labels", path)
	}
	if len(others) > 0 {
		d.note("left out the columns of text %.40q", others)
	}
	return names, nil
}

// mostlyNumbers counts a cell such as "1 234" or "5%" as a number, so that reading it fails and says why.
func (t *table) mostlyNumbers(column int) bool {
	balance := 0
	for _, row := range t.sample {
		if column >= len(row) {
			continue
		}
		value, ok := parseNumber(row[column])
		switch {
		case !ok && !decorated.MatchString(row[column]):
			balance--
		case !math.IsNaN(value):
			balance++
		}
	}
	return balance >= 0
}

func (d *Dataset) readTables(paths []string, input Input, labellers []*labeller) error {
	if len(paths) == 0 {
		return nil
	}
	columns := make([]pieces, len(d.Features))
	for _, path := range paths {
		if err := d.readTable(path, input, columns, labellers); err != nil {
			return err
		}
	}
	if columns[0].rows == 0 {
		return fmt.Errorf("%s has no rows under its header", strings.Join(paths, ", "))
	}
	d.Ranges = make([][2]float64, len(columns))
	for i := range columns {
		c, feature := &columns[i], &d.Features[i]
		if c.absent > 0 {
			d.note("column %q: %d empty or NaN cells count as its lowest value", feature.Name, c.absent)
		}
		if c.infinite > 0 {
			d.note("column %q: %d infinite cells count as its lowest or highest value", feature.Name, c.infinite)
		}
	}
	parallel.For(len(columns), func(i int) {
		c, feature := columns[i].join(), &d.Features[i]
		d.Ranges[i] = c.finiteRange()
		if feature.Bits == 0 {
			c.fit(feature)
		}
		d.Columns[i] = c.encode(*feature)
	})
	return nil
}

func (d *Dataset) readTable(path string, input Input, columns []pieces, labellers []*labeller) error {
	names := []string{UsualLabel}
	for _, feature := range d.Features {
		names = append(names, feature.Name)
	}
	for _, l := range labellers {
		names = append(names, l.task)
	}
	t, err := openTable(path, names)
	if err != nil {
		return err
	}
	defer t.file.close()
	places, err := d.findColumns(t, labellers)
	if err != nil {
		return err
	}
	parse := func(b *block) (cells, error) { return d.parseBlock(b, places) }
	repeated, err := readBlocks(t, parse, func(c cells) (err error) {
		for i := range columns {
			columns[i].add(c.features[i])
		}
		for task, l := range labellers {
			if d.Labels[task], err = l.appendClasses(d.Labels[task], c.labels[task]...); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		return input.stopped()
	})
	if repeated > 0 {
		d.note("%s: left out %d rows that repeat the header", path, repeated)
	}
	return err
}

// cells holds the wanted columns of a block.
type cells struct {
	features []column
	labels   [][]string
}

func (d *Dataset) parseBlock(b *block, places []int) (cells, error) {
	c := cells{make([]column, len(d.Features)), make([][]string, len(d.Labels))}
	for i := range c.features {
		c.features[i].whole = make([]uint32, 0, b.lines+1)
	}
	for task := range c.labels {
		c.labels[task] = make([]string, 0, b.lines+1)
	}
	err := b.eachRow(func(row []string) error {
		for i := range c.features {
			value, err := b.featureValue(row, places[i], &d.Features[i])
			if err != nil {
				return err
			}
			c.features[i].add(value)
		}
		for task, place := range places[len(c.features):] {
			c.labels[task] = append(c.labels[task], row[place])
		}
		return nil
	})
	return c, err
}

// noColumn is the place of a feature that a table need not have.
const noColumn = -1

// findColumns returns the place of each feature, and then of each label.
func (d *Dataset) findColumns(t *table, labellers []*labeller) (places []int, err error) {
	var names []string
	for _, feature := range d.Features {
		measured := string(feature.Header)
		if feature.Flow != nil {
			measured = feature.Flow.String()
		}
		names = append(names, t.firstOf(feature.Name, measured))
	}
	for _, l := range labellers {
		other := ""
		if l.task == ByFolder || l.task == ByFile {
			other = UsualLabel
		}
		names = append(names, t.firstOf(l.task, other))
	}
	places = make([]int, len(names))
	for i, name := range names {
		if d.hasFallback && i < len(d.Features) && d.Features[i].Header != "" && len(t.columnsNamed(name)) == 0 {
			d.note("%s lacks %q, which only the fallback tree reads", t.file.path, name)
			places[i] = noColumn
		} else if places[i], err = t.column(name); err != nil {
			return nil, err
		}
	}
	return places, nil
}

// firstOf is a name or, if the table has only that, the other one.
func (t *table) firstOf(name, other string) string {
	if other != "" && len(t.columnsNamed(name)) == 0 && len(t.columnsNamed(other)) > 0 {
		return other
	}
	return name
}

func (b *block) featureValue(row []string, column int, feature *model.Feature) (float64, error) {
	if column == noColumn {
		return 0, nil
	}
	value, err := b.number(row, column)
	if err != nil || feature.Header == "" && feature.Flow == nil || math.IsNaN(value) {
		return value, err
	}
	if largest := model.MaxOf(feature.Bits); value < 0 || value > float64(largest) || value != math.Trunc(value) {
		return 0, fmt.Errorf("%s: %q is not a whole number from 0 to %d, as a switch would measure: mend it, or train with --map %q",
			b.place(column), row[column], largest, feature.Name+"="+Carried)
	}
	return value, nil
}
