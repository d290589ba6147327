// Package usertext keeps names from files and models as text, wherever they are shown.
package usertext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Terminal quotes text that holds control codes, line breaks or other invisible characters.
func Terminal(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

// Cell is Terminal for a CSV cell. It also keeps a spreadsheet from taking the text for a formula.
func Cell(text string) string {
	text = Terminal(text)
	if _, err := strconv.ParseFloat(text, 64); err != nil && strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
