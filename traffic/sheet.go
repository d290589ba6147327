package traffic

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Sheet describes a small table that people write themselves.
type Sheet struct {
	// Columns lists the names that each column may have, the usual one first. Only the first column must be there.
	Columns  [][]string
	MaxBytes int
}

// Record is a row of a Sheet.
type Record struct {
	block  *block
	places map[string]int
	cells  []string
}

// Read calls visit for each row, and returns the names of the columns that it left out.
func (s Sheet) Read(path string, visit func(Record) error) (unread []string, err error) {
	t, err := openTable(path, slices.Concat(s.Columns...))
	if err != nil {
		return nil, err
	}
	defer t.file.close()
	places, unread, err := s.findColumns(t)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(t.text, int64(s.MaxBytes)+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(text) > s.MaxBytes {
		return nil, fmt.Errorf("%s: the table is over the limit of %d MiB", path, s.MaxBytes>>20)
	}
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("%s: the table is not in UTF-8: save it as CSV in UTF-8", path)
	}
	rows := &block{table: t, reader: newCSVReader(bytes.NewReader(text), t.separator), linesBefore: t.linesRead}
	return unread, rows.eachRow(func(cells []string) error { return visit(Record{rows, places, cells}) })
}

// findColumns refuses a name that is nearly a known one, since leaving that column out would change the result.
func (s Sheet) findColumns(t *table) (places map[string]int, unread []string, err error) {
	places = map[string]int{}
	for i, names := range s.Columns {
		named := slices.IndexFunc(names, func(name string) bool { return len(t.columnsNamed(name)) > 0 })
		if named >= 0 || i == 0 {
			if places[names[0]], err = t.column(names[max(named, 0)]); err != nil {
				return nil, nil, err
			}
		}
	}
	read := slices.Collect(maps.Values(places))
	for place, name := range t.header {
		if name == "" || slices.Contains(read, place) {
			continue
		}
		for _, names := range s.Columns {
			if slices.ContainsFunc(names, func(known string) bool { return levenshtein.ComputeDistance(NameKey(name), NameKey(known)) <= 1 }) {
				return nil, nil, fmt.Errorf("%s: column %.40q is too like %q: keep one column of that name", t.file.path, name, names[0])
			}
		}
		unread = append(unread, name)
	}
	return places, unread, nil
}

// Text is the cell in a column, by its usual name, without stray spaces. It is empty if the table lacks the column.
func (r Record) Text(column string) string {
	if place, found := r.places[column]; found {
		return tidy(r.cells[place])
	}
	return ""
}

var grouped = regexp.MustCompile(`^\d{1,3}[,.]\d{3}$`)

// Count reads a cell as a whole number within bounds. An empty cell gives -1.
func (r Record) Count(column string, least, most int) (int, error) {
	cell := r.Text(column)
	if cell == "" {
		return -1, nil
	}
	value, isNumber := parseNumber(cell)
	if !isNumber || grouped.MatchString(cell) || value != math.Trunc(value) || value < float64(least) || value > float64(most) {
		return 0, r.Errorf(column, "%.40q is not a whole number from %d to %d, written without separators", cell, least, most)
	}
	return int(value), nil
}

// Errorf makes an error that names the row and a column that the table has.
func (r Record) Errorf(column, format string, args ...any) error {
	return fmt.Errorf("%s: %w", r.block.place(r.places[column]), fmt.Errorf(format, args...))
}
