package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"

	"coppice/transport/bfrt"
	"coppice/transport/device"
	"coppice/transport/fleet"
	"coppice/transport/link"
	"coppice/transport/p4rt"
)

// address is the device's, or else the one at which its kind of server listens by default.
func (d DeviceConfig) address() string {
	if d.Kind == BFRuntime {
		return cmp.Or(d.Address, "127.0.0.1:50052")
	}
	return cmp.Or(d.Address, "127.0.0.1:9559")
}

func (d DeviceConfig) id() uint64 {
	switch {
	case d.ID != nil:
		return *d.ID
	case d.Kind == Stratum:
		return 1
	}
	return 0
}

func (c Config) dialDevice(dialer func(context.Context, string) (net.Conn, error)) (_ device.Device, err error) {
	d, options := c.Device, link.Options{Dialer: dialer}
	if d.TLS || d.CA+d.Certificate+d.Key+d.ServerName != "" {
		if options.TLS, err = link.LoadTLS(d.CA, d.Certificate, d.Key, d.ServerName); err != nil {
			return nil, err
		}
	}
	if d.Kind == BFRuntime {
		return bfrt.Dial(d.address(), bfrt.Options{Options: options, DeviceID: uint32(d.id()), ClientID: d.ClientID, Own: !c.Host.guest()})
	}
	return p4rt.Dial(d.address(), p4rt.Options{
		Options: options, Target: p4rt.Target(d.Kind), DeviceID: d.id(),
		Role: d.Role, ElectionID: d.ElectionID, Reclaim: !c.Host.guest(),
	})
}

func (c Config) linkConfig(log *slog.Logger, held fleet.Desired) (fleet.LinkConfig, error) {
	config := fleet.LinkConfig{
		Connection: c.NATS.Connection, Trust: c.Trust, Name: c.Name, Labels: c.Labels, Held: held, Heartbeat: c.NATS.Heartbeat,
	}
	config.Logger = log
	if c.NATS.VRF == "" {
		return config, nil
	}
	dialer, err := vrfDialer(c.NATS.VRF)
	if err != nil {
		return config, fmt.Errorf("nats.vrf: %w", err)
	}
	config.Dialer = dialer
	return config, nil
}
