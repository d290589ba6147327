package traffic

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"coppice/internal/parallel"
)

// A block holds about blockBytes of a table, and no row may be longer than mostRowBytes.
const (
	blockBytes   = 256 << 10
	mostRowBytes = 16 << 20
)

// block is a stretch of whole rows, which can be parsed apart from the others.
type block struct {
	*table
	reader *csv.Reader
	// linesBefore counts the file's lines above the block, and lines its own.
	linesBefore, lines int
	numbers            numberStyle
	repeated           int
}

// readBlocks parses a table's blocks on all cores, and merges the results in the order of the file.
// It returns the number of rows that repeat the header.
func readBlocks[T any](t *table, parse func(*block) (T, error), merge func(T) error) (repeated int, err error) {
	var numbers numberStyle
	for {
		blocks, err := t.nextBlocks(4 * runtime.GOMAXPROCS(0))
		if err != nil || len(blocks) == 0 {
			return repeated, cmp.Or(err, numbers.check())
		}
		results, failures := make([]T, len(blocks)), make([]error, len(blocks))
		parallel.For(len(blocks), func(i int) { results[i], failures[i] = parse(blocks[i]) })
		for i, b := range blocks {
			if failures[i] != nil {
				return 0, failures[i]
			}
			if err := merge(results[i]); err != nil {
				return 0, err
			}
			numbers, repeated = numbers.and(b.numbers), repeated+b.repeated
		}
	}
}

func (t *table) nextBlocks(most int) (blocks []*block, err error) {
	for len(blocks) < most {
		text, err := t.nextRows()
		if err != nil {
			return nil, fmt.Errorf("%s: after row %d: %w", t.file.path, t.linesRead, err)
		}
		if len(text) == 0 {
			break
		}
		b := &block{table: t, reader: newCSVReader(bytes.NewReader(text), t.separator), linesBefore: t.linesRead, lines: bytes.Count(text, newline)}
		b.reader.ReuseRecord = true
		if !bytes.Contains(text, quote) && !bytes.Contains(text, []byte{' '}) {
			b.reader.TrimLeadingSpace = false // it takes a tenth of the time
		}
		blocks, t.linesRead = append(blocks, b), t.linesRead+b.lines
	}
	return blocks, nil
}

var newline, quote = []byte{'\n'}, []byte{'"'}

// nextRows reads on to a line end outside quotes, where the count of quotes so far is even.
func (t *table) nextRows() ([]byte, error) {
	var text bytes.Buffer
	text.Grow(blockBytes + bufferSize/16)
	_, err := io.CopyN(&text, t.text, blockBytes)
	for quotes := bytes.Count(text.Bytes(), quote); err == nil && (quotes%2 == 1 || !bytes.HasSuffix(text.Bytes(), newline)); {
		if text.Len() > mostRowBytes {
			if quotes%2 == 1 {
				break // the parser will name the stray quote
			}
			return nil, fmt.Errorf("a row is over the limit of %d MiB", mostRowBytes>>20)
		}
		var rest []byte
		if rest, err = t.text.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull) {
			err = nil
		}
		text.Write(rest)
		quotes += bytes.Count(rest, quote)
	}
	if err == io.EOF {
		err = nil
	}
	return text.Bytes(), err
}

// eachRow calls visit with every row that is not blank or the header again. A row has a cell for each named column.
func (b *block) eachRow(visit func(row []string) error) error {
	width := len(b.header)
	for width > 1 && b.header[width-1] == "" {
		width--
	}
	for {
		row, err := b.reader.Read()
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
			if bad, ok := errors.AsType[*csv.ParseError](err); ok {
				bad.StartLine, bad.Line = bad.StartLine+b.linesBefore, bad.Line+b.linesBefore
			}
			return fmt.Errorf("%s: %w: put the whole cell in quotes, and double each quote in it", b.file.path, err)
		case !startsWithDigit(row[0]) && blank(row):
			continue
		case len(row) < width || !blank(row[min(len(row), len(b.header)):]):
			return fmt.Errorf("%s: row %d has %d cells but the header has %d: mend or remove the row, and quote cells that hold %q",
				b.file.path, b.line(), len(row), width, b.separator)
		case !startsWithDigit(row[0]) && b.isHeader(row[:width]):
			b.repeated++
			continue
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}

func startsWithDigit(cell string) bool { return cell != "" && cell[0] >= '0' && cell[0] <= '9' }

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.Trim(cell, " \t\r\u00a0\x1a") != "" })
}

func (t *table) isHeader(row []string) bool {
	return slices.EqualFunc(row, t.header[:len(row)], func(cell, name string) bool { return tidy(cell) == name })
}

// line is where the current row starts, from 1.
func (b *block) line() int {
	line, _ := b.reader.FieldPos(0)
	return b.linesBefore + line
}

// place names a cell of the current row, for a message.
func (b *block) place(column int) string {
	return fmt.Sprintf("%s: row %d, column %q", b.file.path, b.line(), b.header[column])
}
