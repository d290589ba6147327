package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"coppice/model"
	"coppice/resources"
	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/simulator/wire"
	"coppice/transport/link"
)

type switchCommand struct {
	Interfaces []string           `arg:"" optional:"" name:"port@interface" help:"Linux interfaces, each with its port number. Bare names are numbered by their place, from 1."`
	Listen     string             `default:"127.0.0.1:9559" placeholder:"HOST:PORT" help:"Address of the P4Runtime server (default ${default})."`
	Chip       resources.ChipName `enum:"tofino1,tofino2,bmv2" default:"bmv2" help:"Refuse programs that this chip cannot run: ${enum}."`
	DeviceID   uint64             `name:"device-id" placeholder:"N" help:"P4Runtime device id (default 0)."`
	CPUPort    uint32             `name:"cpu-port" default:"255" help:"Port of packet-outs and packet-ins."`
	CA         string             `name:"ca" and:"tls" placeholder:"PEM" help:"Use mutual TLS, and admit controllers signed by this authority."`
	Cert       string             `and:"tls" placeholder:"PEM" help:"The server's certificate."`
	Key        string             `and:"tls" placeholder:"PEM" help:"The server's key."`
	Insecure   bool               `help:"Listen beyond loopback without TLS, so that anyone who can connect controls the switch."`
}

func (switchCommand) Help() string {
	return `Runs a simulated switch until interrupted. It starts empty and forwards nothing until
an agent, or coppice replay --device, loads it. Interfaces need root or CAP_NET_RAW.

Example:

  sudo coppice switch 1@veth0 2@veth2`
}

func (c *switchCommand) Run(ctx context.Context, con console) error {
	interfaces, err := c.ports()
	if err != nil {
		return misuse{err}
	}
	options := server.Options{Switch: simulator.New(simulator.Options{Chip: c.Chip}), DeviceID: c.DeviceID, CPUPort: c.CPUPort}
	if options.TLS, err = c.mutualTLS(); err != nil {
		return err
	}
	listener, err := c.listen()
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(con.log, nil))
	ports, err := wire.Open(interfaces, log)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	options.Transmit = ports.Transmit
	device := server.New(options)
	defer device.Close()
	defer context.AfterFunc(ctx, device.Close)()
	go ports.Run(device.Process)

	log.Info("serving P4Runtime", "address", listener.Addr().String(), "ports", len(interfaces))
	err = errors.Join(device.Serve(listener), ports.Close())
	log.Info("stopped", "received", ports.Received.Load(), "sent", ports.Sent.Load(), "unsent", ports.Unsent.Load())
	return err
}

func (c *switchCommand) ports() (map[uint32]string, error) {
	interfaces := map[uint32]string{}
	for i, text := range c.Interfaces {
		number, name, numbered := strings.Cut(text, "@")
		if !numbered {
			number, name = strconv.Itoa(i+1), text
		}
		parsed, err := strconv.ParseUint(number, 10, model.IngressPort.Bits())
		switch port := uint32(parsed); {
		case err != nil:
			return nil, fmt.Errorf("%q is not PORT@INTERFACE with a port from 0 to %d", text, model.MaxOf(model.IngressPort.Bits()))
		case port == c.CPUPort || interfaces[port] != "":
			return nil, fmt.Errorf("%q: port %d is taken", text, port)
		case slices.Contains(slices.Collect(maps.Values(interfaces)), name):
			return nil, fmt.Errorf("the interface %q is named twice", name)
		default:
			interfaces[port] = name
		}
	}
	return interfaces, nil
}

func (c *switchCommand) mutualTLS() (*tls.Config, error) {
	if c.CA == "" {
		return nil, nil
	}
	loaded, err := link.LoadTLS(c.CA, c.Cert, c.Key, "")
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: loaded.Certificates, ClientCAs: loaded.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12}, nil
}

func (c *switchCommand) listen() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, misuse{err}
	}
	if !address.IP.IsLoopback() && c.CA == "" && !c.Insecure {
		return nil, misuse{fmt.Errorf("anyone who can reach %s would control the switch; add --ca, --cert and --key, or --insecure", c.Listen)}
	}
	return net.ListenTCP("tcp", address)
}
