package traffic

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// table is a CSV or TSV file, open under its header.
type table struct {
	file      *file
	text      *bufio.Reader
	separator rune
	header    []string
	linesRead int
	// sample holds the first rows, for a look at the columns before they are read.
	sample [][]string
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
	if t.file.startsWith("\xfd7zXZ", "BZh9", "\x28\xb5\x2f\xfd", "\x04\x22\x4d\x18") {
		return errors.New("it is compressed with xz, bzip2, zstd or lz4: unpack it, or use gzip")
	}
	text := bufio.NewReaderSize(transform.NewReader(t.file, unicode.BOMOverride(transform.Nop)), bufferSize)
	start, err := text.Peek(bufferSize)
	if err != nil && err != io.EOF {
		return err
	}
	switch {
	case bytes.IndexByte(start, 0) >= 0:
		return errors.New("it holds NUL bytes, so it is neither a capture nor a table in UTF-8: save it as CSV in UTF-8")
	case bytes.Count(start, []byte("\r")) > 1 && !bytes.Contains(start, []byte("\n")):
		text = bufio.NewReaderSize(transform.NewReader(text, runes.Map(returnToNewline)), bufferSize)
		start, _ = text.Peek(bufferSize) // an error comes again when the rows are read
	}
	separator, above, rows := findHeader(start, wanted)
	if len(rows) == 0 {
		return errors.New("the table is empty")
	}
	for _, name := range rows[0] {
		t.header = append(t.header, tidy(name))
	}
	t.text, t.separator, t.sample = text, separator, rows[1:]
	skipper := newCSVReader(bytes.NewReader(start), separator)
	firstRecords(skipper, above+1)
	end := int(skipper.InputOffset())
	if end == bufferSize {
		return fmt.Errorf("the header is over the limit of %d KiB", bufferSize>>10)
	}
	t.linesRead = bytes.Count(start[:end], newline)
	_, err = text.Discard(end)
	return err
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

// firstRecords allows stray quotes, which a title may have. In a row they are refused later, with their place.
func firstRecords(reader *csv.Reader, most int) (records [][]string) {
	reader.LazyQuotes = true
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
