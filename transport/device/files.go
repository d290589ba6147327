package device

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"coppice/compiler/program"
)

// File returns the first of the compiler's outputs that the pipeline has under one of the names.
func (p Pipeline) File(names ...string) ([]byte, error) {
	for _, name := range names {
		if content, ok := p.Files[name]; ok {
			return content, nil
		}
	}
	return nil, fmt.Errorf("the compiled program has no %s: it was built for another kind of device", strings.Join(names, " or "))
}

// TofinoFiles is what a Tofino's driver loads.
type TofinoFiles struct {
	Binary, Context, BFRuntime []byte
	// Pipeline is the name that the host program gives its pipeline.
	Pipeline string
}

// TofinoProgram is the name under which a Tofino's driver gets a program of Coppice's.
const TofinoProgram = "coppice"

// Tofino picks a Tofino's files from the compiler's outputs.
func (p Pipeline) Tofino() (files TofinoFiles, err error) {
	if files.Binary, err = p.File("tofino.bin", "tofino2.bin"); err != nil {
		return files, err
	}
	if files.Context, err = p.File("context.json"); err != nil {
		return files, err
	}
	if files.BFRuntime, err = p.File("bfrt.json"); err != nil {
		return files, err
	}
	var info struct{ Tables []struct{ Name string } }
	if err := json.Unmarshal(files.BFRuntime, &info); err != nil {
		return files, fmt.Errorf("bfrt.json: %w", err)
	}
	for _, table := range info.Tables {
		if strings.HasPrefix(LocalName(table.Name), program.P4Table("")) {
			files.Pipeline, _, _ = strings.Cut(table.Name, ".")
			return files, nil
		}
	}
	return files, errors.New("bfrt.json has no table of the classifier")
}
