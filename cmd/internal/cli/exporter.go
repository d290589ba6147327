package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"coppice/transport/fleet/exporter"
)

type exporterCommand struct {
	Listen     string `default:"127.0.0.1:9464" placeholder:"HOST:PORT" help:"Where to serve /metrics, which needs no password (default: ${default})."`
	fleetFlags `embed:""`
}

func (exporterCommand) Help() string { return "Example:\n\n  coppice exporter --listen 127.0.0.1:9464" }

func (c *exporterCommand) Run(ctx context.Context, con console) error {
	operator, err := c.connect(con)
	if err != nil {
		return err
	}
	defer operator.Close()
	roster, err := operator.Follow(ctx)
	if err != nil {
		return err
	}
	defer roster.Close()
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	con.remark("serving", "http://"+listener.Addr().String()+"/metrics")
	metrics := exporter.New(operator, roster)
	server := &http.Server{Handler: metrics.Handler(), ReadHeaderTimeout: 10 * time.Second}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(listener) })
	group.Go(func() error { return errors.Join(metrics.FollowWindows(running), server.Close()) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}
