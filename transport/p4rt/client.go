// Package p4rt is the P4Runtime client.
package p4rt

import (
	"errors"

	"coppice/transport/device"
)

// Client is a connection to one device.
type Client struct {
	device.Device
	device.Watcher
	device.DigestSource
	device.PacketPort
	device.UsageReporter
}

// Dial returns at once. The client connects in the background, and again whenever the connection breaks.
func Dial(address string, options Options) (*Client, error) {
	return nil, errors.New("not built yet")
}
