//go:build !linux

package filewatch

import "context"

func kernelEvents(ctx context.Context, _ string) source { return silence(ctx) }
