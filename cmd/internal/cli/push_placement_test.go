package cli_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"coppice/agent"
	"coppice/cmd/internal/cli"
	"coppice/cmd/internal/lab"
	"coppice/compiler"
	"coppice/compiler/neural"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/resources"
	"coppice/simulator"
	"coppice/traffic/packet"
	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
)

// chain is three simulated switches in a row, each with a real agent. Port 0 is to the left and port 1 to the right.
type chain struct {
	*testing.T
	switches  []lab.Switch
	topology  string
	placement string
	bothWays  bool

	// trip is held while a packet is on its way.
	trip sync.Mutex
	sent int
	rows [][]uint32
	// frames has one for each row.
	frames [][]byte
}

func startChain(t *testing.T, bothWays bool, configure func(number int, config *agent.Config)) *chain {
	server := natstest.New(t)
	t.Setenv("COPPICE_NATS", server.URL())
	t.Setenv("COPPICE_KEY", filepath.Join(t.TempDir(), "key"))
	key := strings.TrimSpace(succeed(t, "keygen"))
	succeed(t, "setup")
	c := &chain{T: t, bothWays: bothWays, placement: filepath.Join(t.TempDir(), "placement.json")}
	started, err := lab.Start(server.URL(), key, 3, func(number int, config *agent.Config) {
		config.Host.PortMap, config.Host.FeaturePorts = agent.PortMap{0: 1, 1: 0}, [][]uint32{{0}, nil, {1}}[number]
		config.Budget = resources.Budget{Chip: resources.Tofino1, Stages: 9}
		configure(number, config)
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Close)
	c.switches = started.Switches
	operator, err := fleet.Operate(fleet.OperatorConfig{Connection: fleet.Connection{URL: server.URL()}})
	if err != nil {
		t.Fatal(err)
	}
	defer operator.Close()
	if err := started.AwaitReports(t.Context(), operator); err != nil {
		t.Fatal(err)
	}
	roles := map[bool][]any{false: {"ingress", "egress"}, true: {"both", "both"}}[bothWays]
	c.topology = scratchFile(t, "chain.csv", fmt.Sprintf(
		"switch,role,port,neighbour,neighbour_port\nswitch1,%s,1,switch2,0\nswitch2,,1,switch3,0\nswitch3,%s,,,\n", roles...))

	m := placeableNetwork(1, 4)
	shim := packet.ShimsOf(compiler.Assemble(m.Share(0), compiler.Frame{}, neural.New(neural.Mapping{Lanes: 1})).Program)[0]
	c.rows = networktest.Rows(m, 1, 200)
	for _, row := range c.rows {
		header := packet.Header{Shim: shim, Values: compiler.FeatureHeader(m, compiler.FeatureLayout(m), row)}
		c.frames = append(c.frames, packet.Append(nil, &packet.Values{packet.Protocol: packet.ProtocolUDP, packet.IPLength: 100}, header))
	}
	return c
}

// send passes the next packet along the chain. The last switch's verdicts must be those of one of the models,
// where nil stands for none.
func (c *chain) send(models ...*model.Model) {
	c.trip.Lock()
	defer c.trip.Unlock()
	c.sent++
	which, switches := c.sent/2%len(c.rows), slices.Clone(c.switches)
	in := simulator.Input{Frame: c.frames[which]}
	if c.bothWays && c.sent%2 == 0 {
		in.Port = 1
		slices.Reverse(switches)
	}
	got := []int{simulator.NoClass, simulator.NoClass}
	for hop, s := range switches {
		var out simulator.Output
		if err := s.Process(in, &out); err != nil || out.Dropped {
			break // it is being reloaded
		}
		if in.Frame = out.Frame; hop == len(switches)-1 {
			if copy(got, out.Classes); !bytes.Equal(out.Frame, c.frames[which]) {
				c.Errorf("packet %d left the fabric changed", c.sent)
			}
		}
	}
	answered := slices.ContainsFunc(models, func(m *model.Model) bool {
		want := []int{simulator.NoClass, simulator.NoClass}
		if m != nil {
			m.Evaluate(c.rows[which], want)
		}
		return slices.Equal(got, want)
	})
	if !answered && !c.Failed() {
		c.Errorf("packet %d got %v, which is no model's answer", c.sent, got)
	}
}

func (c *chain) expect(m *model.Model) {
	c.Helper()
	for range 2 * len(c.rows) {
		c.send(m)
	}
	if c.Failed() {
		c.FailNow()
	}
}

// progress sends a packet at each line that a command prints, so that none is on its way through a whole step.
type progress struct {
	bytes.Buffer
	send func()
}

func (p *progress) Write(line []byte) (int, error) {
	p.send()
	return p.Buffer.Write(line)
}

// under runs a command under steady traffic, which may get the answers of some models, and returns all that it prints.
func (c *chain) under(models []*model.Model, wantCode int, args ...string) string {
	c.Helper()
	var sender sync.WaitGroup
	done := make(chan struct{})
	sender.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(50 * time.Microsecond):
				c.send(models...)
			}
		}
	})
	printed := &progress{send: func() { c.send(models...) }}
	code := cli.Main(args, nil, printed, printed)
	close(done)
	if sender.Wait(); code != wantCode || c.Failed() {
		c.Fatalf("%q exits with %d:\n%s", args, code, printed)
	}
	return printed.String()
}

func (c *chain) place(m *model.Model) string {
	return succeed(c.T, "place", saved(c.T, m), c.topology, "--reported", "-o", c.placement)
}

func (c *chain) push(m *model.Model) []string {
	return []string{"push", saved(c.T, m), "--placement", c.placement}
}

func TestPlacedNetworkEqualsTheEvaluatorThroughUpdates(t *testing.T) {
	for _, bothWays := range []bool{false, true} {
		t.Run(fmt.Sprint("both ways ", bothWays), func(t *testing.T) {
			c := startChain(t, bothWays, func(number int, config *agent.Config) {
				if bothWays && number != 1 {
					config.Budget.Stages = 0 // each end starts the packets that the other finishes, so no order of switches would do
				}
			})
			first, second, wider := placeableNetwork(1, 4), placeableNetwork(2, 4), placeableNetwork(3, 6)
			if placed := c.place(first); !strings.Contains(placed, "3 of 3") {
				t.Fatalf("the network does not need the whole chain:\n%s", placed)
			}
			c.under([]*model.Model{nil, first}, 0, c.push(first)...)
			c.expect(first)

			log := c.under([]*model.Model{first, second}, 0, append(c.push(second), "--json")...)
			if _, last, _ := strings.Cut(log, "step 2 of 2"); len(regexp.MustCompile(`"writes":1\b`).FindAllString(last, -1)) != 3 {
				t.Errorf("the last step should only flip each switch's bank:\n%s", log)
			}
			c.expect(second)
			c.under([]*model.Model{first, second}, 0, "rollback")
			c.expect(first)
			if bothWays {
				return
			}

			if log := c.under([]*model.Model{first}, 1, c.push(wider)...); !strings.Contains(log, "run coppice place again") {
				t.Error(log)
			}
			c.place(wider)
			c.under([]*model.Model{nil, first, wider}, 0, c.push(wider)...)
			c.expect(wider)

			if log := c.under([]*model.Model{wider}, 1, "push", saved(t, first), "--switch", "switch3"); !strings.Contains(log, "part of a placement") {
				t.Error(log)
			}
			c.under([]*model.Model{nil, wider}, 0, "unassign", "--switch", "switch3")
			c.expect(nil)
		})
	}
}

func TestPlacedPacketsThatWouldPassTheMTUGetNoVerdict(t *testing.T) {
	c, m := startChain(t, false, func(int, *agent.Config) {}), placeableNetwork(1, 4)
	c.place(m)
	succeed(t, append(c.push(m), "--mtu", "100")...)
	c.expect(nil)
	succeed(t, append(c.push(m), "--mtu", "200")...)
	c.expect(m)
}

func TestPlacementThatASwitchRefusesIsRolledBack(t *testing.T) {
	c := startChain(t, false, func(number int, config *agent.Config) {
		if number == 2 {
			config.Reload.When = agent.Never
		}
	})
	first, wider := placeableNetwork(1, 4), placeableNetwork(3, 6)
	c.place(first)
	succeed(t, c.push(first)...)
	c.place(wider)
	if log := c.under([]*model.Model{nil, first}, 1, c.push(wider)...); !strings.Contains(log, "halted and rolled back") {
		t.Error(log)
	}
	c.expect(first)
}

func TestSwitchThatAPlacementDropsIsReleased(t *testing.T) {
	c := startChain(t, false, func(number int, config *agent.Config) { config.Budget.Stages = []int{9, 0, 9}[number] })
	m := placeableNetwork(1, 4)
	c.place(m)
	succeed(t, c.push(m)...)
	c.topology = scratchFile(t, "short.csv", "switch,role,port,neighbour,neighbour_port\nswitch1,ingress,1,switch2,0\nswitch2,egress,,,\n")
	c.place(m)
	if plan := succeed(t, append(c.push(m), "--dry-run")...); !regexp.MustCompile(`switch2 +layers 1, 2 +\[0\]`).MatchString(plan) {
		t.Error(plan)
	}
	c.expect(m)
	if log := c.under([]*model.Model{nil, m}, 0, c.push(m)...); !strings.Contains(log, "switch3 done: no model") {
		t.Error(log)
	}
	c.switches = c.switches[:2]
	c.expect(m)
}

func TestPushChecksAPlacementAgainstTheFleet(t *testing.T) {
	c, m := startChain(t, false, func(number int, config *agent.Config) {
		config.Budget.Stages = []int{9, 0, 0}[number]
		config.Host.FeaturePorts = []uint32{1}
	}), placeableNetwork(1, 4)
	for want, rows := range map[string]string{
		`"switch1" cannot hold layers 0, 1`: "switch1,ingress,,1,switch2,0\nswitch2,egress,9,,,",
		`believes no feature header`:        "switch1,ingress,4,1,switch2,0\nswitch2,,,1,switch3,0\nswitch3,egress,,,,",
		`by which port "switch2" reaches`:   "switch1,ingress,,1,switch2,\nswitch2,egress,,,,",
		`"switch9": it has not reported`:    "switch1,ingress,,1,switch9,0\nswitch9,egress,,,,",
	} {
		c.topology = scratchFile(t, "t.csv", "switch,role,stages,port,neighbour,neighbour_port\n"+rows)
		succeed(t, "place", saved(t, m), c.topology, "--latency-weight", "1", "-o", c.placement)
		if log := c.under([]*model.Model{nil}, 1, c.push(m)...); !strings.Contains(log, want) {
			t.Errorf("want %s, got %s", want, log)
		}
	}
	if history := succeed(t, "history"); strings.Contains(history, "place") {
		t.Errorf("a refused placement changed the fleet:\n%s", history)
	}
}
