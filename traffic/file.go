// Package traffic reads captures and tables, and turns them into rows of features.
package traffic

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"slices"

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
	// An input is opened more than once, which would lose the start of a pipe.
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder: name one file", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a pipe or a device: save the data as a file", path)
	}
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
