package cli

import (
	"strconv"
	"strings"
	"unicode"
)

// spreadsheetText makes text safe as a CSV cell: a spreadsheet will not take
// it for a formula, nor a terminal for a command. Numbers stay as they are.
func spreadsheetText(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		quoted := strconv.Quote(text)
		text = quoted[1 : len(quoted)-1]
	}
	if _, err := strconv.ParseFloat(text, 64); err != nil && len(text) > 1 && strings.ContainsAny(text[:1], "=+-@") {
		return "'" + text
	}
	return text
}
