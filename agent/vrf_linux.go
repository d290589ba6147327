package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"
)

// vrfDialer binds its sockets, and those of its name look-ups, to a network device.
// The device may appear later, as a VRF does while a switch boots.
func vrfDialer(name string) (*net.Dialer, error) {
	bound := net.Dialer{Timeout: 5 * time.Second, Control: func(_, _ string, socket syscall.RawConn) error {
		var refused error
		err := socket.Control(func(fd uintptr) { refused = syscall.BindToDevice(int(fd), name) })
		if errors.Is(refused, syscall.EPERM) {
			refused = fmt.Errorf("%w; before Linux 5.7 this takes CAP_NET_RAW", refused)
		}
		return about(fmt.Sprintf("binding to %q", name), cmp.Or(err, refused))
	}}
	dialer := bound
	dialer.Resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		return bound.DialContext(ctx, network, address)
	}}
	return &dialer, nil
}
