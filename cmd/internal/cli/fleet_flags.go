package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

// fleetFlags say how to reach a fleet.
type fleetFlags struct {
	Server  string `name:"nats" aliases:"server" env:"COPPICE_NATS,NATS_URL" default:"nats://127.0.0.1:4222" placeholder:"URL" group:"Connection" help:"NATS servers, separated by commas (default: ${default})."`
	Fleet   string `env:"COPPICE_FLEET" placeholder:"NAME" group:"Connection" help:"Name of the fleet (default: coppice)."`
	Creds   string `env:"NATS_CREDS" placeholder:"FILE" group:"Connection" help:"NATS credentials."`
	NKey    string `name:"nkey" env:"NATS_NKEY" placeholder:"FILE" group:"Connection" help:"Seed of a NATS user."`
	TLSCA   string `name:"nats-ca" env:"NATS_CA" placeholder:"FILE" group:"Connection" help:"Authority that signed the server's certificate."`
	TLSCert string `name:"nats-cert" env:"NATS_CERT" placeholder:"FILE" group:"Connection" help:"Client certificate."`
	TLSKey  string `name:"nats-key" env:"NATS_KEY" placeholder:"FILE" group:"Connection" help:"Key of the client certificate."`
}

func (f fleetFlags) connect(con console) (*fleet.Operator, error) {
	return f.connectAs(con, fleet.OperatorConfig{})
}

func (f fleetFlags) connectAs(con console, config fleet.OperatorConfig) (*fleet.Operator, error) {
	config.Connection = fleet.Connection{
		URL: f.Server, Fleet: f.Fleet, Credentials: f.Creds, NKey: f.NKey, CA: f.TLSCA, Certificate: f.TLSCert, Key: f.TLSKey,
		Logger: slog.New(slog.NewTextHandler(con.log, nil)),
	}
	operator, err := fleet.Operate(config)
	if err != nil {
		return nil, fmt.Errorf("%w; check --nats and the credentials", err)
	}
	return operator, nil
}

// keyFlags say whose signatures the operator makes and believes.
type keyFlags struct {
	Key      string   `env:"COPPICE_KEY" placeholder:"FILE" group:"Signing" help:"Secret key (default: the one that keygen wrote)."`
	Trust    []string `env:"COPPICE_TRUST" placeholder:"PUBLIC-KEY" group:"Signing" help:"Other operators' keys, and keys that were rotated out."`
	Unsigned bool     `group:"Signing" help:"Neither sign nor verify. Switches refuse that unless they allow it."`
}

func defaultKeyPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "coppice", "signing.key"), err
}

// config reads the key. A command that writes nothing can do without the default one.
func (f keyFlags) config(signs bool) (fleet.OperatorConfig, error) {
	config := fleet.OperatorConfig{Trust: fleet.Trust{Keys: f.Trust, AllowUnsigned: f.Unsigned}}
	if f.Unsigned {
		return config, nil
	}
	path, _ := defaultKeyPath() // with no home, the file is not found
	path = cmp.Or(f.Key, path)
	secret, err := os.ReadFile(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && !signs && f.Key == "":
		return config, nil
	case missing:
		return config, fmt.Errorf("there is no signing key at %s; run coppice keygen, or name one with --key", path)
	case err != nil:
		return config, err
	}
	if config.Key, err = fleet.ParseKey(secret); err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// changeFlags belong to every command that changes a fleet.
type changeFlags struct {
	Timeout    time.Duration `default:"10m" help:"How long switches get for each step (default: ${default})."`
	NoWait     bool          `help:"Store the change and return."`
	Expect     uint64        `placeholder:"GENERATION" help:"Refuse unless this is the fleet's generation."`
	Force      bool          `help:"Override another operator's unfinished change, or an untrusted instruction on the server."`
	Author     string        `env:"COPPICE_AUTHOR" placeholder:"NAME" help:"Name in the history (default: user@host)."`
	JSON       bool          `name:"json" help:"Print a line of JSON for each switch."`
	keyFlags   `embed:""`
	fleetFlags `embed:""`
}

// change opens a session that shows its progress, and fails unless every switch follows.
func (f changeFlags) change(ctx context.Context, con console, do func(*fleet.Operator, *rollout.Session) (rollout.Outcomes, error)) error {
	if f.Timeout <= 0 {
		return misuse{errors.New("--timeout must be above zero; --no-wait does not wait at all")}
	}
	config, err := f.config(true)
	if err != nil {
		return err
	}
	config.Author, config.Force = cmp.Or(f.Author, localAuthor()), f.Force
	operator, err := f.connectAs(con, config)
	if err != nil {
		return err
	}
	defer operator.Close()
	session, err := rollout.Open(ctx, operator)
	if err != nil {
		return err
	}
	defer session.Close()
	if generation := session.Instruction().Generation; f.Expect != 0 && f.Expect != generation {
		return fmt.Errorf("the fleet is at generation %d, not %d; see coppice history", generation, f.Expect)
	}
	if !f.NoWait {
		session.Timeout = f.Timeout
	}
	showProgress(session, con, f.JSON)
	outcomes, err := do(operator, session)
	if err != nil && errors.Is(err, context.Canceled) && !errors.Is(err, rollout.ErrRolledBack) {
		return errors.New("interrupted; a change that was stored stays in force, see coppice history")
	}
	if err = cmp.Or(err, outcomes.Err()); err == nil && len(outcomes) > 0 {
		con.remark("done", count(len(outcomes), "switch", "switches"))
	}
	return err
}

func localAuthor() string {
	host, _ := os.Hostname() // only a label
	if me, err := user.Current(); err == nil {
		return me.Username + "@" + host
	}
	return host
}

// targetFlags choose switches.
type targetFlags struct {
	Switch   []string `xor:"target" sep:"none" placeholder:"NAME" help:"Switches by name, separated by commas."`
	Selector []string `xor:"target" sep:"none" short:"l" aliases:"label" placeholder:"KEY=VALUE" help:"Switches that have all these labels."`
	All      bool     `xor:"target" help:"Every switch."`
}

func (f targetFlags) target() (fleet.Target, error) {
	target := fleet.Target{Labels: map[string]string{}}
	for _, name := range listItems(f.Switch) {
		if err := fleet.CheckName(name); err != nil {
			return target, misuse{err}
		}
		target.Switches = append(target.Switches, name)
	}
	for _, pair := range listItems(f.Selector) {
		key, value, ok := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if _, repeated := target.Labels[key]; !ok || key == "" || repeated {
			return target, misuse{fmt.Errorf("--selector %q must be KEY=VALUE, with each key once", pair)}
		}
		target.Labels[key] = value
	}
	return target, nil
}

// statedTarget is for changes too sweeping to mean every switch by default.
func (f targetFlags) statedTarget() (fleet.Target, error) {
	if len(f.Switch)+len(f.Selector) == 0 && !f.All {
		return fleet.Target{}, misuse{errors.New("choose switches with --switch, --selector or --all")}
	}
	return f.target()
}

// listItems splits at commas and keeps empty items, so that an unset variable
// in a script is an error and does not widen a change to the whole fleet.
func listItems(lists []string) (items []string) {
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

// read connects and verifies the current instruction, for a command that then changes nothing.
func (f changeFlags) read(ctx context.Context, con console) (*fleet.Operator, *fleet.Instruction, error) {
	config, err := f.config(false)
	if err != nil {
		return nil, nil, err
	}
	config.Force = f.Force
	operator, err := f.connectAs(con, config)
	if err != nil {
		return nil, nil, err
	}
	instruction, err := operator.Current(ctx)
	if err != nil {
		operator.Close()
	}
	return operator, instruction, err
}

// readMembers is read, for a command that needs only the switches' statuses beside the instruction.
func (f changeFlags) readMembers(ctx context.Context, con console) ([]fleet.Member, *fleet.Instruction, error) {
	operator, instruction, err := f.read(ctx, con)
	if err != nil {
		return nil, nil, err
	}
	defer operator.Close()
	members, err := operator.Members(ctx)
	return members, instruction, err
}
