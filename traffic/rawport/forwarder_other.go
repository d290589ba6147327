//go:build !linux

package rawport

import "errors"

// Forwarder exists only on Linux.
type Forwarder struct{}

// OpenForwarder fails.
func OpenForwarder(string) (*Forwarder, error) { return nil, errors.New("interfaces need Linux") }

// Read fails.
func (*Forwarder) Read() ([]byte, Offload, error) { return nil, Offload{}, errors.ErrUnsupported }

// Write fails.
func (*Forwarder) Write([]byte, Offload) error { return errors.ErrUnsupported }

// Close does nothing.
func (*Forwarder) Close() error { return nil }
