package cli

import (
	"encoding/json"

	"coppice/transport/fleet"
)

type permissionsCommand struct {
	Switch string `arg:"" help:"Name of the switch."`
	Fleet  string `env:"COPPICE_FLEET" placeholder:"NAME" help:"Name of the fleet (default: coppice)."`
}

func (permissionsCommand) Help() string {
	return `The output is the value of "permissions" for the switch's user in nats-server's configuration.

Example:

  coppice permissions leaf1.example.net > leaf1.conf`
}

func (c *permissionsCommand) Run(con console) error {
	permissions, err := fleet.SwitchPermissions(c.Fleet, c.Switch)
	if err != nil {
		return misuse{err}
	}
	encoder := json.NewEncoder(con.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(permissions)
}
