package search

import (
	"context"
	"errors"
)

func searchNetwork(context.Context, Request) (*Result, error) {
	return nil, errors.New("networks cannot be installed")
}
