package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// numberStyle remembers how a file writes decimals, so that 1,234 is never guessed at,
// nor 1.234 between semicolons, which go with decimal commas.
// Each field holds the place and text of the first such cell.
type numberStyle struct {
	point, comma, doubtfulPoint, doubtfulComma string
}

var (
	thousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[,.]\d{3}$`)
	absent    = []string{"", "nan", "na", "n/a", "#n/a", "null", "none"}
	decorated = regexp.MustCompile(`^[\s(+$€£\x27-]*\d[\d,\x27\pZ]*(\.\d{3})*([.,]\d*)?[\pZ%)€]*$`)
)

// number reads a cell of the current row. An absent value is NaN.
func (b *block) number(row []string, column int) (float64, error) {
	cell := row[column]
	if value, ok := wholeNumber(cell); ok {
		return value, nil
	}
	value, ok := parseNumber(cell)
	if !ok {
		return 0, fmt.Errorf("%s: %.40q is not a number: write it plainly, as in 1234.5, or leave the column out of the features",
			b.place(column), cell)
	}
	var first *string
	switch comma := strings.Contains(cell, ","); {
	case comma && thousands.MatchString(strings.TrimSpace(cell)):
		first = &b.numbers.doubtfulComma
	case comma:
		first = &b.numbers.comma
	case b.separator == ';' && b.numbers.point == "" && thousands.MatchString(strings.TrimSpace(cell)):
		first = &b.numbers.doubtfulPoint
	case strings.Contains(cell, "."):
		first = &b.numbers.point
	}
	if first != nil && *first == "" {
		*first = fmt.Sprintf("%s: %q", b.place(column), cell)
	}
	return value, nil
}

// wholeNumber is the quick way for the commonest cell.
func wholeNumber(cell string) (float64, bool) {
	value := int64(0)
	for i := range len(cell) {
		digit := cell[i] - '0'
		if digit > 9 {
			return 0, false
		}
		value = value*10 + int64(digit)
	}
	return float64(value), len(cell) > 0 && len(cell) < 16
}

func parseNumber(cell string) (float64, bool) {
	if value, err := strconv.ParseFloat(cell, 64); err == nil {
		return value, true
	}
	cell = strings.ToLower(tidy(norm.NFKC.String(cell)))
	switch {
	case slices.Contains(absent, cell):
		return math.NaN(), true
	case cell == "true":
		return 1, true
	case cell == "false":
		return 0, true
	case strings.HasPrefix(cell, "0x"):
		value, err := strconv.ParseUint(cell, 0, 53)
		return float64(value), err == nil
	}
	cell = strings.Replace(strings.Replace(cell, "\u2212", "-", 1), ",", ".", 1)
	value, err := strconv.ParseFloat(cell, 64)
	return value, err == nil || errors.Is(err, strconv.ErrRange)
}

// and adds what a later part of the file shows.
func (s numberStyle) and(later numberStyle) numberStyle {
	return numberStyle{
		cmp.Or(s.point, later.point), cmp.Or(s.comma, later.comma),
		cmp.Or(s.doubtfulPoint, later.doubtfulPoint), cmp.Or(s.doubtfulComma, later.doubtfulComma),
	}
}

func (s numberStyle) check() error {
	const advice = "save the table with commas between cells, decimal points and no thousands separators"
	switch point := cmp.Or(s.point, s.doubtfulPoint); {
	case s.comma != "" && point != "":
		return fmt.Errorf("%s has a decimal comma, but %s has a point: save the table with one decimal mark and no thousands separators",
			s.comma, point)
	case s.doubtfulComma != "" && s.comma == "":
		return fmt.Errorf("%s may have a decimal comma or a thousands separator: %s", s.doubtfulComma, advice)
	case s.doubtfulPoint != "" && s.point == "":
		return fmt.Errorf("%s may have a decimal point or a thousands separator: %s", s.doubtfulPoint, advice)
	}
	return nil
}
