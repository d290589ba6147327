package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"coppice/agent/state"
	"coppice/model"
	"coppice/resources"
	"coppice/resources/probe"
	"coppice/transport/bfrt"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

const checkDeviceTime = 10 * time.Second

// Finding is the outcome of one check.
type Finding struct {
	Subject string `json:"subject"`
	// Detail is what was found, or what is wrong.
	Detail string `json:"detail"`
	// Advice is set if something is wrong. With Warning, the agent can run all the same.
	Advice  string `json:"advice,omitempty"`
	Warning bool   `json:"warning,omitempty"`
}

// Failed reports whether the agent cannot do its work.
func (f Finding) Failed() bool { return f.Advice != "" && !f.Warning }

// checker carries what one check finds to the next.
type checker struct {
	config  Config
	options Options
	// running is set if an agent holds the state directory.
	running bool
	loaded  []string
	target  target
	links   probe.Reading
	budget  resources.Budget
}

// Check tests all that an agent with this configuration needs. It changes
// nothing on the device, in NATS or in the state directory.
func Check(ctx context.Context, config Config, options Options) iter.Seq[Finding] {
	c := &checker{config: config, options: options}
	c.target = target{simulated: config.Device.Kind == Simulator, bmv2: config.Device.Kind == BMv2}
	checks := []struct {
		subject string
		run     func(context.Context) (string, error)
	}{
		{"configuration", c.configuration}, {"state", c.state}, {"status", c.statusFile}, {"host", c.host}, {"device", c.device},
		{"links", c.linkSpeeds}, {"budget", c.limits}, {"compiler", c.compiler}, {"model", c.model}, {"nats", c.nats},
	}
	return func(yield func(Finding) bool) {
		for i, check := range checks {
			detail, err := check.run(ctx)
			finding := Finding{Subject: check.subject, Detail: detail}
			for _, problem := range problemsOf(err) {
				finding.Detail, finding.Advice, finding.Warning = problem.Message, problem.Advice, problem.Warning
			}
			if !yield(finding) || i == 0 && err != nil {
				return
			}
		}
	}
}

func advise(err error, advice string) error {
	if err == nil {
		return nil
	}
	return failure("", advice, "%v", err)
}

func (c *checker) configuration(context.Context) (string, error) {
	return fmt.Sprintf("switch %q, reloads: %s", c.config.Name, c.config.reloadMode()), advise(c.config.Validate(), "mend that setting")
}

func (c *checker) state(context.Context) (_ string, err error) {
	dir := c.config.StateDir
	if dir == "" {
		return "", warning("", "set state_dir", "nothing is kept across restarts")
	}
	c.loaded, err = state.Inspect(dir)
	switch c.running = errors.Is(err, state.ErrInUse); {
	case c.running:
		return dir + ", held by a running agent", nil
	case errors.Is(err, fs.ErrNotExist):
		return dir + " will be created", nil
	}
	return dir, advise(cmp.Or(err, about(dir, unix.Access(dir, unix.W_OK))), "give the directory to the agent's user")
}

func (c *checker) statusFile(context.Context) (string, error) {
	path := c.config.StatusFile
	if path == "" {
		return "no file is written", nil
	}
	if err := unix.Access(filepath.Dir(path), unix.W_OK); err != nil {
		return "", warning("", "make its directory, unless the service does", "%s cannot be written now: %v", path, err)
	}
	return path, nil
}

func (c *checker) host(context.Context) (string, error) {
	switch host := c.config.Host; {
	case host.guest():
		return "your own program", nil
	case len(host.PortMap)+len(host.EchoPorts) == 0:
		return "", noPortMap
	}
	return "the built-in one", nil
}

func (c *checker) device(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, checkDeviceTime)
	defer cancel()
	visitor := c.config
	if c.running { // a guest claims nothing that the running agent holds
		visitor.Host.Guest, visitor.Device.ClientID = true, cmp.Or(visitor.Device.ClientID, bfrt.DefaultClientID)+1
	}
	dev, err := visitor.dialDevice(c.options.Dialer)
	if err != nil {
		return "", advise(err, "mend the [device] settings")
	}
	defer dev.Close() //nolint:errcheck // nothing was written
	found, err := identify(ctx, c.config.Device.Kind, dev)
	if err != nil {
		return "", about(c.config.Device.address(), err)
	}
	c.target = *found
	c.links, _ = readLinks(ctx, nil, dev) // a port table is optional
	runs, err := c.program(ctx, dev)
	if controller, ok := dev.(interface{ Primary(context.Context) error }); ok && err == nil && !c.running {
		err = controller.Primary(ctx)
	}
	return c.config.Device.address() + " " + runs, about(c.config.Device.address(), err)
}

func (c *checker) program(ctx context.Context, dev device.Device) (string, error) {
	present, err := dev.Program(ctx)
	switch replaces := c.config.Reload.ReplaceForeign; {
	case errors.Is(err, device.ErrNoProgram):
		return "has no program yet", nil
	case errors.Is(err, device.ErrForeignProgram) && replaces:
		return "runs a program with no classifier, which reload.replace_foreign gives up", nil
	case errors.Is(err, device.ErrForeignProgram):
		return "", foreignProgram
	case err != nil:
		return "", err
	case !replaces && !slices.Contains(c.loaded, present.Hash()):
		return "runs a classifier that was loaded by other means; the agent will fill it, and never replace it", nil
	}
	return "runs a classifier", nil
}

func (c *checker) linkSpeeds(ctx context.Context) (_ string, err error) {
	if len(c.config.Device.Interfaces) > 0 {
		c.links, err = readLinks(ctx, c.config.Device.Interfaces, nil)
	}
	if c.links.Budget.Alpha == nil {
		return "no link speed is known", advise(err, "name only existing data interfaces in device.interfaces")
	}
	return fmt.Sprintf("alpha %g, from %s", *c.links.Budget.Alpha, c.links.Source), nil
}

func (c *checker) limits(context.Context) (string, error) {
	var file *resources.Budget
	c.budget, _ = probe.Combine(c.config.readings(&c.target, c.links, nil)...)
	if c.config.BudgetFile != "" {
		budget, err := readBudget(c.config.BudgetFile)
		if err = cmp.Or(err, about(c.config.BudgetFile, validateOn(c.budget.Chip, budget))); err != nil {
			return "", advise(err, "mend the budget file")
		}
		file = &budget
	}
	budget, sources := probe.Combine(c.config.readings(&c.target, c.links, file)...)
	chip, _ := resources.ChipOf(budget.Chip)
	c.budget = budget
	detail := fmt.Sprintf("%s (%s), stages %d (%s), rounds %d (%s)",
		budget.Chip, sources["chip"], budget.StageLimit(chip), sources["stages"], max(budget.Rounds, 1), sources["rounds"])
	further := budget
	further.Chip, further.Stages, further.Rounds = "", 0, 0
	for _, figure := range further.Figures() {
		detail += fmt.Sprintf(", %s %s (%s)", figure[0], figure[1], sources[figure[0]])
	}
	return detail, advise(budget.Validate(), "mend [budget]")
}

func (c *checker) compiler(ctx context.Context) (string, error) {
	if c.target.simulated {
		return "the simulator needs none", nil
	}
	if err := c.config.cannotCompile(); err != nil {
		return "", warning("", "install p4c and set compiler.path, or send programs from coppice bundle with each model", "%v", err)
	}
	compiler := c.config.compiler(false)
	compiler.Cache = nil // a check that is run as root must leave no file that the agent cannot replace
	version, err := compiler.Version(ctx)
	if err != nil || c.config.Host.Program == "" {
		return version, advise(err, "set compiler.path to a p4c that runs")
	}
	chip, _ := resources.ChipOf(c.budget.Chip)
	_, unreadable := probe.Hooks(c.config.Host.Program)
	report, err := compiler.Probe(ctx, c.config.job(nil, c.target.compilesFor(chip.Name)))
	free, full := probe.FromHost(report, chip)
	err = cmp.Or(unreadable, err, full)
	detail := version + "; the host program compiles"
	if report != nil {
		detail += fmt.Sprintf(" and leaves %d stages", free.Budget.Stages)
	}
	return detail, advise(err, "mend host.program, or its include_dirs")
}

func (c *checker) model(context.Context) (string, error) {
	if c.config.Model.File == "" {
		return "comes from the fleet", nil
	}
	memory, _ := state.Open("") // only a directory can fail
	assignment, err := c.config.Model.read(memory)
	if err == nil {
		_, err = openWork(assignment, c.config.Host, memory.Get, func(_ fleet.Blob, data []byte) (*model.Model, error) { return model.Decode(data) })
	}
	return c.config.Model.File, err
}

func (c *checker) nats(ctx context.Context) (string, error) {
	if c.config.NATS.URL == "" {
		return "not used", nil
	}
	config, err := c.config.linkConfig(nil, fleet.Desired{})
	if err == nil {
		err = fleet.Check(ctx, config)
	}
	return "connected, and the fleet's instruction is acceptable", advise(err, "the settings are under [nats] and [trust]")
}
