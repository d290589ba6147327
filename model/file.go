package model

import (
	"bytes"
	"compress/gzip"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The model file's format, and the newest version of it that this release reads.
const (
	Format  = "coppice-model"
	Version = 1
)

// MaxBytes is the largest model file, both as stored and once decompressed.
const MaxBytes = 512 << 20

// A gzipped model may grow to maxGrowth times its size, plus growthGrace.
const (
	maxGrowth   = 150
	growthGrace = 16 << 20
)

// ErrInvalid marks a model that no retry will make readable.
var ErrInvalid = errors.New("invalid model")

type file struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	*Model
}

// Load reads a Coppice model or a Dryad tree from a file, gzipped or not.
func Load(path string) (*Model, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, fmt.Errorf("%s: %w: %w", path, ErrInvalid, errTooLarge)
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	m, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

var errTooLarge = fmt.Errorf("the file is over the limit of %d MiB", MaxBytes>>20)

// Decode reads the bytes of a model file. Its errors match ErrInvalid.
func Decode(data []byte) (*Model, error) {
	m, err := decode(data)
	if err == nil {
		err = m.Validate()
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%w: the file is cut off: %w", ErrInvalid, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return m, nil
}

// Text returns a file's content as UTF-8, decompressed if it is gzip.
func Text(data []byte) (text []byte, err error) {
	switch {
	case len(data) > MaxBytes:
		return nil, errTooLarge
	case len(data) == 0:
		return nil, errors.New("the file is empty")
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}):
		if data, err = gunzip(data); err != nil {
			return nil, err
		}
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

func decode(data []byte) (m *Model, err error) {
	if data, err = Text(data); err != nil {
		return nil, err
	}
	isDryad, err := survey(data)
	if err != nil {
		return nil, err
	}
	if isDryad {
		return decodeDryad(data)
	}
	content := file{Model: &Model{}}
	return content.Model, json.Unmarshal(data, &content, json.RejectUnknownMembers(true))
}

// gunzip measures before it allocates, so that a bomb costs no memory.
func gunzip(packed []byte) ([]byte, error) {
	limit := min(MaxBytes, maxGrowth*int64(len(packed))+growthGrace)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(reader, limit+1))
	if err != nil {
		return nil, fmt.Errorf("after %d decompressed bytes: %w", size, err)
	}
	if size > limit {
		return nil, fmt.Errorf("its %d compressed bytes expand past the limit of %d MiB", len(packed), limit>>20)
	}
	if err := reader.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(reader, data)
	return data, err
}

// memberLimit bounds the text of a top-level member, and so the memory that
// decoding it takes. Trees bound themselves.
func memberLimit(name string) int {
	switch name {
	case "tree", "fallback":
		return MaxBytes
	case "network", "features":
		return 16 << 20
	}
	return 4 << 20
}

// survey tells the two formats apart. It checks the version before any content,
// so that a newer file is named as such and not as a faulty one.
func survey(data []byte) (isDryad bool, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return false, errors.New("it does not start with a JSON object; to convert another format, use coppice import")
	}
	var header file
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return false, err
		}
		switch name := token.String(); name {
		case "value", "children":
			return true, nil
		case "format":
			err = json.UnmarshalDecode(decoder, &header.Format)
		case "version":
			if err = json.UnmarshalDecode(decoder, &header.Version); header.Version > Version {
				return false, fmt.Errorf("/version: format version %d is newer than this release reads (%d); upgrade Coppice", header.Version, Version)
			}
		default:
			var value jsontext.Value
			if value, err = decoder.ReadValue(); len(value) > memberLimit(name) {
				return false, fmt.Errorf("member %.40q is over the limit of %d MiB", name, memberLimit(name)>>20)
			}
		}
		if err != nil {
			return false, err
		}
	}
	if header.Format != Format || header.Version < 1 {
		return false, fmt.Errorf(`it has neither a Coppice model's "format": %q and "version", nor a Dryad tree's "value"; to convert another format, use coppice import`, Format)
	}
	return false, nil
}

// Encode returns the model's file. Equal models give equal bytes.
func (m *Model) Encode() ([]byte, error) {
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	data, err := json.Marshal(file{Format, Version, m}, json.Deterministic(true))
	return append(data, '\n'), err
}

// Save replaces path with the model's file, atomically. A name that ends in .gz is gzipped.
func (m *Model) Save(path string) error {
	data, err := m.Encode()
	if err != nil {
		return err
	}
	if strings.HasSuffix(path, ".gz") {
		if data, err = Compress(data); err != nil {
			return err
		}
	}
	return renameio.WriteFile(path, data, 0o644)
}

// Compress gzips a model's file, unless that packs it more tightly than Decode accepts.
func Compress(data []byte) ([]byte, error) {
	var packed bytes.Buffer
	for _, level := range []int{gzip.DefaultCompression, gzip.HuffmanOnly} {
		packed.Reset()
		writer, _ := gzip.NewWriterLevel(&packed, level) // both levels are valid
		_, err := writer.Write(data)
		if err = errors.Join(err, writer.Close()); err != nil {
			return nil, err
		}
		if len(data) <= maxGrowth*packed.Len()+growthGrace {
			break
		}
	}
	return packed.Bytes(), nil
}
