package cli

import (
	"time"

	"coppice/transport/fleet"
)

// reportFlags choose among the reports that a fleet has stored.
type reportFlags struct {
	Switch     string        `group:"Live fleet" placeholder:"NAME" help:"Take only this switch's reports."`
	Since      time.Duration `group:"Live fleet" default:"24h" help:"How far back to look (default: ${default})."`
	fleetFlags `embed:""`
}

func (f reportFlags) query(kinds ...fleet.ReportKind) fleet.ReportQuery {
	return fleet.ReportQuery{Switch: f.Switch, Kinds: kinds, Since: time.Now().Add(-f.Since)}
}
