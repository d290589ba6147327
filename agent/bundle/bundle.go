// Package bundle is the file of compiled programs that travels with a model to
// switches that have no P4 compiler. It is a zip archive: a manifest, and a
// numbered folder per program with its description and the compiler's outputs.
package bundle

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"coppice/compiler/program"
	"coppice/resources"
	"coppice/transport/device"
)

// Version is the bundle's format.
const Version = 1

// Limits of a bundle.
const (
	MaxPrograms = 64
	// MaxUnpackedBytes bounds the files of one program.
	MaxUnpackedBytes = 256 << 20
)

const (
	manifestFile = "manifest.json"
	shapeFile    = "%d/shape.json"
	outputFile   = "%d/out/%s"
)

type manifest struct {
	Version int                `json:"coppice_bundle"`
	Chip    resources.ChipName `json:"chip"`
	// Outputs names the compiler's files for each program.
	Outputs [][]string `json:"outputs"`
}

// Bundle is an opened bundle. The compiler's outputs stay packed until one is loaded.
type Bundle struct {
	// Chip is what the programs were compiled for.
	Chip     resources.ChipName
	Programs []*program.Program

	archive *zip.Reader
	outputs [][]string
}

// Encode packs compiled programs. Equal programs give equal bytes.
func Encode(chip resources.ChipName, pipelines []device.Pipeline) ([]byte, error) {
	files, contents := map[string][]byte{}, manifest{Version: Version, Chip: chip}
	var err error
	for i, pipeline := range pipelines {
		if files[fmt.Sprintf(shapeFile, i)], err = pipeline.Program.Marshal(); err != nil {
			return nil, err
		}
		contents.Outputs = append(contents.Outputs, slices.Sorted(maps.Keys(pipeline.Files)))
		for name, data := range pipeline.Files {
			files[fmt.Sprintf(outputFile, i, name)] = data
		}
	}
	if files[manifestFile], err = json.Marshal(contents); err != nil {
		return nil, err
	}
	return pack(files)
}

func pack(files map[string][]byte) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write(files[name])
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

// Decode opens a bundle and validates its programs.
func Decode(data []byte) (*Bundle, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("not a file from coppice bundle: %w", err)
	}
	b, room := &Bundle{archive: archive}, int64(program.MaxBytes)
	text, err := b.read(manifestFile, &room)
	var contents manifest
	switch err = cmp.Or(err, json.Unmarshal(text, &contents)); {
	case contents.Version > Version:
		return nil, fmt.Errorf("the bundle has format %d, and this release reads format %d", contents.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("not a file from coppice bundle: %w", err)
	case len(contents.Outputs) == 0 || len(contents.Outputs) > MaxPrograms:
		return nil, fmt.Errorf("the bundle has %d programs; it needs from 1 to %d", len(contents.Outputs), MaxPrograms)
	}
	b.Chip, b.outputs = contents.Chip, contents.Outputs
	for i := range b.outputs {
		text, err := b.read(fmt.Sprintf(shapeFile, i), &room)
		shape, invalid := program.Unmarshal(text)
		if err = cmp.Or(err, invalid); err != nil {
			return nil, fmt.Errorf("the bundle's program %d: %w", i, err)
		}
		b.Programs = append(b.Programs, shape)
	}
	return b, nil
}

// Pipeline unpacks Programs[index] for loading.
func (b *Bundle) Pipeline(index int) (pipeline device.Pipeline, err error) {
	pipeline = device.Pipeline{Program: b.Programs[index], Files: map[string][]byte{}}
	room := int64(MaxUnpackedBytes)
	for _, name := range b.outputs[index] {
		if pipeline.Files[name], err = b.read(fmt.Sprintf(outputFile, index, name), &room); err != nil {
			return device.Pipeline{}, fmt.Errorf("the bundle's program %d: %w", index, err)
		}
	}
	return pipeline, nil
}

// read takes a file's size out of room. The zip reader fails a file that is longer than it says.
func (b *Bundle) read(name string, room *int64) ([]byte, error) {
	info, err := fs.Stat(b.archive, name)
	if err != nil {
		return nil, err
	}
	if *room -= info.Size(); *room < 0 || info.Size() < 0 {
		return nil, fmt.Errorf("%q unpacks to %d bytes, which is over the limit", name, info.Size())
	}
	return fs.ReadFile(b.archive, name)
}
