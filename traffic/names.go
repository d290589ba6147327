package traffic

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// NameKey is equal for names that differ only in case, spaces, hyphens and underscores.
func NameKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(name))
}

func hasName(names []string, name string) bool {
	key := NameKey(name)
	return slices.ContainsFunc(names, func(other string) bool { return NameKey(other) == key })
}

// tidy drops the spaces and invisible characters around a name, and evens out those within.
func tidy(name string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) && !unicode.Is(unicode.Join_Control, r) {
			return -1
		}
		return r
	}, norm.NFC.String(name))
	return strings.Join(strings.Fields(visible), " ")
}

// Suggest is the advice for an unknown name: the likeliest of the known ones, or else some of them.
func Suggest(name string, known []string) string {
	const shown = 12
	key := NameKey(name)
	best, least := "", len(key)/3+2
	for _, other := range known {
		if distance := levenshtein.ComputeDistance(key, NameKey(other)); distance < least {
			best, least = other, distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) > shown:
		return fmt.Sprintf("there are %.40q and %d more", known[:shown], len(known)-shown)
	}
	return fmt.Sprintf("there are %.40q", known)
}
