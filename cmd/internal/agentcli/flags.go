package agentcli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"coppice/agent"
	"coppice/resources"
	"coppice/transport/fleet"
)

const defaultConfig = "/etc/coppice/agent.toml"

// configFlags override the configuration file's commonest settings.
type configFlags struct {
	Config     string            `short:"c" placeholder:"FILE" help:"Configuration file (default: ${config}, if there is one)."`
	Name       string            `help:"Name of this switch (default: the host's)."`
	Label      map[string]string `mapsep:"," placeholder:"KEY=VALUE" help:"Label by which pushes can choose this switch."`
	StateDir   string            `placeholder:"DIR" help:"Where the last good model is kept (default: ~/.local/state/coppice/NAME)."`
	StatusFile string            `placeholder:"FILE" help:"Keep the status in this file, as JSON."`

	NATS          string   `name:"nats" group:"Models" placeholder:"URL" help:"NATS servers, separated by commas."`
	Fleet         string   `group:"Models" placeholder:"NAME" help:"Fleet to join (default: coppice)."`
	Credentials   string   `group:"Models" placeholder:"FILE" help:"NATS credentials file."`
	Trust         []string `group:"Models" placeholder:"KEY" help:"Public key, from coppice keygen, whose instructions count."`
	AllowUnsigned bool     `group:"Models" help:"Obey anyone who can write to the NATS server."`
	Model         string   `group:"Models" placeholder:"FILE" help:"Local model, which is watched. It runs when the fleet assigns none."`
	Programs      []string `group:"Models" placeholder:"FILE" help:"Programs for the local model, from coppice bundle."`

	BudgetFile string             `group:"Budget" placeholder:"FILE" help:"TOML file of limits, which is watched."`
	Chip       resources.ChipName `group:"Budget" help:"tofino1, tofino2 or bmv2."`
	Stages     *int               `group:"Budget" placeholder:"N" help:"Most stages for the classifier."`
	Rules      *int               `group:"Budget" placeholder:"N" help:"Most entries for one copy of the model."`
	Rounds     *int               `group:"Budget" placeholder:"N" help:"Most passes of a packet through the pipeline (default: 1)."`
	Alpha      *float64           `group:"Budget" placeholder:"A" help:"Weight of quality against latency (default: by link speed)."`

	Device     string            `group:"Switch" placeholder:"HOST:PORT" help:"The device's server (default: 127.0.0.1:9559, or :50052 for bfrt)."`
	DeviceKind agent.DeviceKind  `group:"Switch" placeholder:"KIND" help:"simulator, bmv2, stratum, sde or bfrt (default: simulator or bmv2, as found)."`
	Host       string            `group:"Switch" placeholder:"FILE" help:"Your own P4 program, to be built with the classifier inside."`
	PortMap    map[uint32]uint32 `group:"Switch" mapsep:"," placeholder:"IN=OUT" help:"Forwarding of the built-in host, as in 0=1,1=0."`
	Reload     agent.ReloadMode  `group:"Switch" placeholder:"WHEN" help:"never, when-required or window."`
}

func (f configFlags) load() (config agent.Config, err error) {
	if _, missing := os.Stat(defaultConfig); f.Config == "" && os.IsNotExist(missing) {
		config = agent.DefaultConfig()
	} else if config, err = agent.LoadConfig(cmp.Or(f.Config, defaultConfig)); err != nil {
		return config, misuse{err}
	}
	f.override(&config)
	if err := cmp.Or(
		limit("stages", &config.Budget.Stages, f.Stages),
		limit("rules", &config.Budget.Rules, f.Rules),
		limit("rounds", &config.Budget.Rounds, f.Rounds),
	); err != nil {
		return config, misuse{err}
	}
	if config.StateDir == "" {
		config.StateDir, err = defaultStateDir(config.Name)
	}
	return config, err
}

func (f configFlags) override(c *agent.Config) {
	set(&c.Name, f.Name)
	set(&c.StateDir, f.StateDir)
	set(&c.StatusFile, f.StatusFile)
	set(&c.NATS.URL, f.NATS)
	set(&c.NATS.Fleet, f.Fleet)
	set(&c.NATS.Credentials, f.Credentials)
	set(&c.Trust.AllowUnsigned, f.AllowUnsigned)
	set(&c.Model.File, f.Model)
	set(&c.BudgetFile, f.BudgetFile)
	set(&c.Budget.Chip, f.Chip)
	set(&c.Budget.Alpha, f.Alpha)
	set(&c.Device.Address, f.Device)
	set(&c.Device.Kind, f.DeviceKind)
	set(&c.Host.Program, f.Host)
	set(&c.Reload.When, f.Reload)
	c.Trust.Keys = append(c.Trust.Keys, f.Trust...)
	c.Model.Programs = append(c.Model.Programs, f.Programs...)
	c.Labels, c.Host.PortMap = merged(c.Labels, f.Label), merged(c.Host.PortMap, f.PortMap)
}

func set[T comparable](setting *T, flag T) { *setting = cmp.Or(flag, *setting) }

func merged[K comparable, V any](setting, flag map[K]V) map[K]V {
	if setting == nil {
		return flag
	}
	maps.Copy(setting, flag)
	return setting
}

func limit(name string, setting, flag *int) error {
	if flag == nil {
		return nil
	}
	if *setting = *flag; *flag < 1 {
		return fmt.Errorf("--%s must be at least 1", name)
	}
	return nil
}

func defaultStateDir(name string) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", misuse{fmt.Errorf("set state_dir (--state-dir): %w", err)}
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, "coppice", fleet.Token(name)), nil
}
