package device

import (
	"fmt"
	"strings"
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
}

// Names under which a Tofino's driver knows a program of Coppice's and its one pipeline.
const (
	TofinoProgram  = "coppice"
	TofinoPipeline = "pipe"
)

// Tofino picks a Tofino's files from the compiler's outputs.
func (p Pipeline) Tofino() (files TofinoFiles, err error) {
	if files.Binary, err = p.File("tofino.bin", "tofino2.bin"); err != nil {
		return files, err
	}
	if files.Context, err = p.File("context.json"); err != nil {
		return files, err
	}
	files.BFRuntime, err = p.File("bfrt.json", "bf-rt.json")
	return files, err
}
