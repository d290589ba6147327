// Package traffic reads captures and tables, and turns them into rows of features.
package traffic

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

const bufferSize = 256 << 10

// file is an open input, decompressed if it is gzip.
type file struct {
	*bufio.Reader
	path string
	raw  *os.File
}

func openFile(path string) (*file, error) {
	raw, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{Reader: bufio.NewReaderSize(raw, bufferSize), path: path, raw: raw}
	if f.startsWith("\x1f\x8b") {
		unzipped, err := gzip.NewReader(f.Reader)
		if err != nil {
			f.close()
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		f.Reader = bufio.NewReaderSize(unzipped, bufferSize)
	}
	return f, nil
}

// close reports nothing, since a file that was only read cannot lose data.
func (f *file) close() { _ = f.raw.Close() }

func (f *file) startsWith(magics ...string) bool {
	return slices.ContainsFunc(magics, func(magic string) bool {
		start, _ := f.Peek(len(magic))
		return bytes.Equal(start, []byte(magic))
	})
}

const pcapngMagic = "\x0a\x0d\x0d\x0a"

func (f *file) isCapture() bool {
	return f.startsWith(pcapngMagic, "\xa1\xb2\xc3\xd4", "\xd4\xc3\xb2\xa1", "\xa1\xb2\x3c\x4d", "\x4d\x3c\xb2\xa1")
}

// IsCapture reports whether a file is a capture, by its content. Any other file is taken for a table.
func IsCapture(path string) (bool, error) {
	f, err := openFile(path)
	if err != nil {
		return false, err
	}
	defer f.close()
	return f.isCapture(), nil
}

// inputs is the files behind a list of files and folders.
type inputs struct {
	captures, tables []string
	notes            []string
}

var tableExtensions = []string{".csv", ".tsv"}

func findInputs(paths []string) (inputs, error) {
	var captures, tables, notes []string
	for _, root := range paths {
		found, err := filesUnder(root)
		if err != nil {
			return inputs{}, err
		}
		var ownCaptures, ownTables []string
		for _, path := range found {
			capture, err := IsCapture(path)
			switch {
			case err != nil:
				return inputs{}, err
			case capture:
				ownCaptures = append(ownCaptures, path)
			case path == root || slices.Contains(tableExtensions, filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))):
				ownTables = append(ownTables, path)
			}
		}
		if len(ownCaptures) > 0 {
			ownTables = nil // a table among captures holds their labels
		}
		if skipped := len(found) - len(ownCaptures) - len(ownTables); skipped > 0 {
			notes = append(notes, fmt.Sprintf("%s: left out %d files that are not data of the same kind", root, skipped))
		}
		captures, tables = append(captures, ownCaptures...), append(tables, ownTables...)
	}
	if len(captures)+len(tables) == 0 {
		return inputs{}, errors.New("found no capture or table in " + strings.Join(paths, ", "))
	}
	return inputs{captures, tables, notes}, nil
}

// filesUnder lists a file, or a folder's files that are not hidden, in the order of their names.
func filesUnder(root string) ([]string, error) {
	info, err := os.Stat(root)
	if err != nil || !info.IsDir() {
		return []string{root}, err
	}
	var found []string
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err == nil && !hidden && !entry.IsDir():
			found = append(found, filepath.Join(root, name))
		}
		return err
	})
	return found, err
}

// AreCaptures reports whether files and folders hold captures and no table.
func AreCaptures(paths []string) (bool, error) {
	found, err := findInputs(paths)
	return len(found.captures) > 0 && len(found.tables) == 0, err
}
