package traffic

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// inputs is the files behind a list of files and folders.
type inputs struct {
	captures, tables []string
	// nested is the first capture that lies deeper than in a sub-folder of its root.
	nested string
	notes  []string
	// seen holds the real path of each file and folder met so far.
	seen map[string]bool
}

func findInputs(paths []string) (inputs, error) {
	in := inputs{seen: map[string]bool{}}
	for _, root := range paths {
		if err := in.add(root); err != nil {
			return inputs{}, err
		}
	}
	if len(in.captures)+len(in.tables) == 0 {
		return inputs{}, errors.New("found no capture or table in " + strings.Join(paths, ", "))
	}
	return in, nil
}

func (in *inputs) add(root string) error {
	found, err := in.filesUnder(root)
	if err != nil {
		return err
	}
	var captures, tables, others []string
	for _, path := range found {
		switch capture, err := IsCapture(path); {
		case err != nil:
			return err
		case capture:
			captures = append(captures, path)
			if inner, _ := filepath.Rel(root, path); in.nested == "" && strings.Count(inner, string(filepath.Separator)) > 1 {
				in.nested = path
			}
		case path == root || namedAsTable(path):
			tables = append(tables, path)
		default:
			others = append(others, path)
		}
	}
	if len(captures) > 0 {
		tables, others = nil, append(others, tables...) // a table among captures holds their labels
	}
	if len(others) > 0 {
		const shown = 3
		in.notes = append(in.notes, fmt.Sprintf("left out %d files that are not data of the same kind, such as %q", len(others), others[:min(shown, len(others))]))
	}
	in.captures, in.tables = append(in.captures, captures...), append(in.tables, tables...)
	return nil
}

// filesUnder lists a file, or a folder's files that are not hidden, in the order of their
// names. It follows links, and lists nothing twice: a copy would be both trained on and held out.
func (in *inputs) filesUnder(path string) (found []string, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return []string{path}, err
	}
	target, err := filepath.Abs(path)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	switch {
	case err != nil:
		return nil, err
	case in.seen[target]:
		in.notes = append(in.notes, path+" is among the inputs twice, and is read once")
		return nil, nil
	}
	if in.seen[target] = true; !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil && !strings.HasPrefix(entry.Name(), ".") {
			var inner []string
			inner, err = in.filesUnder(filepath.Join(path, entry.Name()))
			found = append(found, inner...)
		}
	}
	return found, err
}

func namedAsTable(path string) bool {
	return slices.Contains([]string{".csv", ".tsv"}, filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")))
}

// IsData reports whether a file would be read if its folder were an input.
func IsData(path string) bool {
	capture, _ := IsCapture(path) // a file that cannot be read is no capture
	return capture || namedAsTable(path)
}

// AreCaptures reports whether files and folders hold captures and no table.
func AreCaptures(paths []string) (bool, error) {
	found, err := findInputs(paths)
	return len(found.captures) > 0 && len(found.tables) == 0, err
}
