package search

import (
	"errors"

	"coppice/compiler"
	"coppice/model"
)

// flowParts returns the parts that measure a flow model's features and run core on them.
func (r Request) flowParts(*model.Model, compiler.Part) ([]compiler.Part, error) {
	return nil, errors.New("flow models cannot be installed")
}
