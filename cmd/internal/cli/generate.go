package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"coppice/traffic/synthetic"
)

const mostGenerated = 20_000_000

type generateCommand struct {
	Dir     string  `arg:"" help:"New folder, which gets a folder of captures for each class."`
	Mixed   string  `placeholder:"FILE" help:"Also write all packets as one new capture, in the order of their times."`
	Packets int     `default:"100000" help:"How many packets."`
	Shift   float64 `placeholder:"SHARE" help:"Share of the attack and video flows that have changed, from 0 to 1."`
	Seed    uint64  `placeholder:"N" help:"Equal seeds give equal packets."`
}

func (generateCommand) Help() string {
	return "The traffic resembles no real network closely.\n\nExample:\n\n  coppice generate captures --mixed traffic.pcap"
}

func (c *generateCommand) Run(con console) error {
	if c.Packets < 1 || c.Packets > mostGenerated || !(c.Shift >= 0 && c.Shift <= 1) {
		return misuse{fmt.Errorf("--packets is from 1 to %d, and --shift from 0 to 1", mostGenerated)}
	}
	for _, path := range []string{c.Dir, c.Mixed} {
		if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%s exists; name a new one, so that made-up traffic is not taken for real", path)
		}
	}
	if err := checkOutput(c.Mixed); err != nil && filepath.Dir(c.Mixed) != filepath.Clean(c.Dir) {
		return err
	}
	made := synthetic.Generate(synthetic.Options{Seed: c.Seed, Packets: c.Packets, Shift: c.Shift})
	if err := made.WriteFolders(c.Dir); err != nil {
		return err
	}
	fmt.Fprintf(con.log, "Wrote %d synthetic packets of the classes %v to %s.\n", len(made.Packets), synthetic.Classes, c.Dir)
	if c.Mixed == "" {
		return nil
	}
	return made.WriteFile(c.Mixed)
}
