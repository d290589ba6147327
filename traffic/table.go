package traffic

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// table reads the rows of a CSV or TSV file that lie under its header.
type table struct {
	file   *file
	reader *csv.Reader
	header []string
	// sample holds the first rows, for a look at the columns before they are read.
	sample   [][]string
	numbers  numberStyle
	repeated int
}

// openTable takes the first row with one of the wanted names for the header, so that titles may stand above it.
func openTable(path string, wanted []string) (*table, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	t := &table{file: f}
	if err := t.readHeader(wanted); err != nil {
		f.close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (t *table) readHeader(wanted []string) error {
	if t.file.startsWith("PK\x03\x04", "\xd0\xcf\x11\xe0") {
		return errors.New("this is a workbook or an archive: save the sheet as CSV")
	}
	text := bufio.NewReaderSize(transform.NewReader(t.file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), bufferSize)
	start, err := text.Peek(bufferSize)
	if err != nil && err != io.EOF {
		return err
	}
	switch {
	case bytes.IndexByte(start, 0) >= 0:
		return errors.New("it holds NUL bytes, so it is neither a capture nor a table in UTF-8: save it as CSV in UTF-8")
	case bytes.Count(start, []byte("\r")) > 1 && !bytes.Contains(start, []byte("\n")):
		start = bytes.Map(returnToNewline, start)
		text = bufio.NewReader(transform.NewReader(text, runes.Map(returnToNewline)))
	}
	separator, above, rows := findHeader(start, wanted)
	if len(rows) == 0 {
		return errors.New("the table is empty")
	}
	for _, name := range rows[0] {
		t.header = append(t.header, tidy(name))
	}
	t.sample = rows[1:]
	t.reader = newCSVReader(text, separator)
	t.reader.ReuseRecord = true
	for range above + 1 {
		if _, err := t.reader.Read(); err != nil {
			return err
		}
	}
	return nil
}

// returnToNewline mends the line ends of Excel's CSV for Macintosh.
func returnToNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// findHeader returns the separator, the number of rows above the header, and the first rows from the header on.
func findHeader(start []byte, wanted []string) (separator rune, above int, rows [][]string) {
	const sampled, mostTitles = 200, 30
	keys := map[string]bool{}
	for _, name := range wanted {
		keys[NameKey(name)] = true
	}
	var best []int
	for _, candidate := range ",;\t|" {
		records := firstRecords(newCSVReader(bytes.NewReader(start), candidate), sampled)
		for i, record := range records[:min(mostTitles, len(records))] {
			named, filled := map[string]bool{}, 0
			for _, cell := range record {
				if key := NameKey(cell); key != "" {
					filled++
					if keys[key] {
						named[key] = true
					}
				}
			}
			if merit := []int{len(named), min(filled, 2), -i, filled}; filled > 0 && slices.Compare(merit, best) > 0 {
				best, separator, above, rows = merit, candidate, i, records[i:]
			}
		}
	}
	return separator, above, rows
}

func firstRecords(reader *csv.Reader, most int) (records [][]string) {
	for len(records) < most {
		record, err := reader.Read()
		if err != nil {
			break
		}
		records = append(records, record)
	}
	return records
}

// column finds a column by its name as written or, failing that, by its NameKey.
func (t *table) column(name string) (int, error) {
	found := t.columnsNamed(name)
	switch len(found) {
	case 0:
		return 0, fmt.Errorf("%s has no column %q: %s", t.file.path, name, Suggest(name, t.header))
	case 1:
		return found[0], nil
	}
	return 0, fmt.Errorf("%s: columns %d and %d of the header are both named %q: rename or remove one",
		t.file.path, found[0]+1, found[1]+1, name)
}

func (t *table) columnsNamed(name string) []int {
	var same, alike []int
	written, key := tidy(name), NameKey(name)
	for i, other := range t.header {
		if other == written {
			same = append(same, i)
		} else if NameKey(other) == key {
			alike = append(alike, i)
		}
	}
	if len(same) > 0 {
		return same
	}
	return alike
}

func (t *table) columns(names []string) (places []int, err error) {
	places = make([]int, len(names))
	for i, name := range names {
		if places[i], err = t.column(name); err != nil {
			return nil, err
		}
	}
	return places, nil
}

// eachRow calls visit with every row that is not blank or the header again. A row has a cell for each named column.
func (t *table) eachRow(visit func(row []string) error) error {
	width := len(t.header)
	for t.header[width-1] == "" {
		width--
	}
	for {
		row, err := t.reader.Read()
		switch {
		case err == io.EOF:
			return t.numbers.check()
		case err != nil:
			return fmt.Errorf("%s: %w", t.file.path, err)
		case blank(row):
			continue
		case len(row) < width || !blank(row[min(len(row), len(t.header)):]):
			line, _ := t.reader.FieldPos(0)
			return fmt.Errorf("%s: row %d has %d cells but the header has %d: mend or remove the row, and quote cells that hold %q",
				t.file.path, line, len(row), width, t.reader.Comma)
		case t.isHeader(row[:width]):
			t.repeated++
			continue
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.Trim(cell, " \t\r\u00a0\x1a") != "" })
}

func (t *table) isHeader(row []string) bool {
	if first := row[0]; first != "" && first[0] >= '0' && first[0] <= '9' {
		return false
	}
	return slices.EqualFunc(row, t.header[:len(row)], func(cell, name string) bool { return tidy(cell) == name })
}

// place names a cell of the current row, for a message.
func (t *table) place(column int) string {
	line, _ := t.reader.FieldPos(column)
	return fmt.Sprintf("%s: row %d, column %q", t.file.path, line, t.header[column])
}
