package templates

import (
	"strconv"
	"strings"
)

// writer builds indented P4 text.
type writer struct {
	builder strings.Builder
	depth   int
}

func (w *writer) line(parts ...string) {
	if len(parts) > 0 {
		for range w.depth {
			w.builder.WriteString("    ")
		}
	}
	for _, part := range parts {
		w.builder.WriteString(part)
	}
	w.builder.WriteByte('\n')
}

func (w *writer) open(parts ...string) {
	w.line(append(parts, " {")...)
	w.depth++
}

func (w *writer) close(after ...string) {
	w.depth--
	w.line(append([]string{"}"}, after...)...)
}

// reopen ends one branch and starts the next.
func (w *writer) reopen(parts ...string) {
	w.depth--
	w.open(append([]string{"} "}, parts...)...)
}

func (w *writer) text() string { return strings.TrimSuffix(w.builder.String(), "\n") }

func bitType(bits int) string { return "bit<" + strconv.Itoa(bits) + ">" }

func intType(bits int) string { return "int<" + strconv.Itoa(bits) + ">" }

func number(value uint32) string { return strconv.FormatUint(uint64(value), 10) }
