package cli

import (
	"context"
	"fmt"
	"text/tabwriter"
	"time"

	"coppice/internal/usertext"
)

type historyCommand struct {
	JSON       bool `name:"json" help:"Print each whole instruction as a line of JSON."`
	keyFlags   `embed:""`
	fleetFlags `embed:""`
}

func (historyCommand) Help() string { return "Example:\n\n  coppice history" }

func (c *historyCommand) Run(ctx context.Context, con console) error {
	config, err := c.config(false)
	if err != nil {
		return err
	}
	operator, err := c.connectAs(con, config)
	if err != nil {
		return err
	}
	defer operator.Close()
	records, err := operator.History(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSONLines(con, records)
	}
	table := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GENERATION\tTIME\tAUTHOR\tCHANGE")
	for _, record := range records {
		author := usertext.Terminal(record.Change.Author)
		if !record.Verified {
			author += " (unverified)"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", record.Generation, record.Change.Time.Format(time.RFC3339), author, usertext.Terminal(record.Change.Summary))
	}
	return table.Flush()
}
