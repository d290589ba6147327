package cli

import (
	"context"
	"fmt"

	"coppice/cmd/internal/demo"
)

// maxDemoSwitches keeps a slip of the finger from taking all memory.
const maxDemoSwitches = 2000

type demoCommand struct {
	Switches int    `default:"3" help:"Simulated switches, with 5, 8 and 12 stages in turn."`
	Model    string `placeholder:"MODEL" help:"Your own model, or a Dryad tree (default: one trained on synthetic traffic)."`
	Capture  string `placeholder:"FILE" help:"Your own capture, or a table of features (default: synthetic traffic)."`
}

func (demoCommand) Help() string {
	return `Needs no root, network or other program, and leaves nothing behind.

Example:

  coppice demo
  coppice demo --model model.json --capture traffic.pcap --switches 200`
}

func (c *demoCommand) Run(ctx context.Context, con console) error {
	if c.Switches < 1 || c.Switches > maxDemoSwitches {
		return misuse{fmt.Errorf("--switches must be from 1 to %d", maxDemoSwitches)}
	}
	return demo.Run(ctx, demo.Options(*c), con.out)
}
