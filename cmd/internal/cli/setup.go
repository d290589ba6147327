package cli

import (
	"context"
	"errors"
	"time"

	"coppice/transport/fleet"
)

type setupCommand struct {
	Replicas   int           `placeholder:"N" help:"Copies of each stream (default: 3 on a cluster, else 1)."`
	ReportAge  time.Duration `placeholder:"TIME" help:"How long reports are kept (default: 168h)."`
	ReportMB   uint32        `name:"report-mb" placeholder:"N" help:"Most megabytes of reports (default: 1024)."`
	fleetFlags `embed:""`
}

func (setupCommand) Help() string {
	return `The first push does this too, with the defaults. A figure that is left out stays as it is.

Example:

  coppice setup --nats nats://nats.example.net --report-age 720h`
}

func (c *setupCommand) Run(ctx context.Context, con console) error {
	if c.Replicas < 0 || c.ReportAge < 0 {
		return misuse{errors.New("--replicas and --report-age cannot be negative")}
	}
	operator, err := c.connect(con)
	if err != nil {
		return err
	}
	defer operator.Close()
	if err = operator.Setup(ctx, fleet.Storage{Replicas: c.Replicas, ReportAge: c.ReportAge, ReportBytes: int64(c.ReportMB) << 20}); err == nil {
		con.remark("done", "the fleet's streams are ready")
	}
	return err
}
