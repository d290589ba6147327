package program

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
)

// Format is the version of the serialised form.
const Format = 1

// MaxBytes limits a serialised program.
const MaxBytes = 8 << 20

// maxElements limits the JSON values of a program, each of which can decode to a large struct.
const maxElements = 400_000

type envelope struct {
	Format int `json:"coppice_program"`
	*Program
}

// Marshal serialises the program as versioned JSON. Equal programs give equal bytes.
func (p *Program) Marshal() ([]byte, error) {
	return json.Marshal(envelope{Format, p})
}

// Unmarshal reads and validates what Marshal wrote. It is safe on any bytes.
func Unmarshal(data []byte) (*Program, error) {
	if len(data) > MaxBytes || bytes.Count(data, []byte{','}) > maxElements {
		return nil, fmt.Errorf("%w: it is over the limit of %d bytes or %d values", ErrInvalid, MaxBytes, maxElements)
	}
	stored := envelope{Program: new(Program)}
	err := json.Unmarshal(data, &stored)
	switch {
	case stored.Format > Format:
		return nil, fmt.Errorf("%w: it has format %d, and this Coppice reads up to %d", ErrInvalid, stored.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	case stored.Format != Format:
		return nil, fmt.Errorf("%w: it has no coppice_program version", ErrInvalid)
	}
	if err := stored.Validate(); err != nil {
		return nil, err
	}
	return stored.Program, nil
}

// Hash is the SHA-256 of the serialised program, in hex. It is empty if a
// description in Shapes is not JSON, which Validate refuses.
func (p *Program) Hash() string {
	data, err := p.Marshal()
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// A compressor is over a megabyte, which takes longer to make than a program takes to render.
var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only on an unknown level
	return compressor
}}

// Annotation is the P4 annotation by which a compiled program carries its own description.
func (p *Program) Annotation() (string, error) {
	data, err := p.Marshal()
	if err != nil {
		return "", err
	}
	var packed bytes.Buffer
	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	if _, err := compressor.Write(data); err != nil {
		return "", err
	}
	if err := compressor.Close(); err != nil {
		return "", err
	}
	// The URL alphabet has no slash, so no tool can see a comment in the text.
	return P4Annotation + `("` + base64.RawURLEncoding.EncodeToString(packed.Bytes()) + `")`, nil
}

// FromAnnotation recovers a program from its annotation, whole as in P4Info or
// the value alone as in bfrt.json.
func FromAnnotation(text string) (*Program, error) {
	text = strings.Trim(strings.TrimPrefix(text, P4Annotation), `()"\ `)
	packed := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(text))
	data, err := io.ReadAll(io.LimitReader(flate.NewReader(packed), MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%w: its annotation is damaged: %w", ErrInvalid, err)
	}
	return Unmarshal(data)
}
