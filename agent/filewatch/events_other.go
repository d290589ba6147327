//go:build !linux

package filewatch

import "context"

func kernelEvents(context.Context, string) <-chan event { return nil }
