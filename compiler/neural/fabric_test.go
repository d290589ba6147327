package neural_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"coppice/compiler"
	"coppice/compiler/neural"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/simulator"
	"coppice/traffic/packet"
	"coppice/transport/device"
)

// chain is switches in a row, each sending from its outPort to the next one's inPort.
type chain struct {
	shares  [][]int
	benches []bench
	mtu     int
}

func sharePlan(m *model.Model, layers []int) *compiler.Plan {
	return assemble(m.Share(layers...), neural.Mapping{Lanes: 2})
}

func newChain(t *testing.T, m *model.Model, shares ...[]int) *chain {
	c := &chain{shares: shares}
	for at, layers := range shares {
		c.benches = append(c.benches, load(t, sharePlan(m, layers)))
		c.update(at, m)
	}
	return c
}

func (c *chain) settings(at int) compiler.Settings {
	settings := wired
	settings.MTU = c.mtu
	if at > 0 {
		settings.FabricPorts = append(settings.FabricPorts, inPort)
	}
	if at < len(c.shares)-1 {
		settings.FabricPorts = append(settings.FabricPorts, outPort)
	}
	return settings
}

func (c *chain) update(at int, m *model.Model) {
	c.benches[at].apply(sharePlan(m, c.shares[at]), c.settings(at))
}

// send returns the last switch's verdicts and the frame after each switch.
func (c *chain) send(frame []byte) (classes []int, frames [][]byte) {
	for _, b := range c.benches {
		out := b.send(simulator.Input{Frame: frame, Port: inPort})
		frame, classes = out.Frame, out.Classes
		frames = append(frames, frame)
	}
	return classes, frames
}

func (c *chain) check(t *testing.T, m *model.Model) {
	t.Helper()
	plan := sharePlan(m, nil)
	for _, row := range networktest.Rows(m, 1, 150) {
		frame := frameOf(plan, row)
		got, frames := c.send(frame)
		if want := answer(m, row); !slices.Equal(got, want) {
			t.Fatalf("row %v: the chain says %v and the evaluator %v", row, got, want)
		}
		if !bytes.Equal(frames[len(frames)-1], frame) {
			t.Fatalf("row %v: the packet left the fabric changed", row)
		}
	}
}

var chainSpec = networktest.Spec{Features: treetest.Carried(16, 8, 32, 16, 1), Hidden: []int{5, 4}, Heads: []int{3, 6}, Bits: 6}

func TestChainsEqualTheEvaluator(t *testing.T) {
	novelty := chainSpec
	novelty.Heads, novelty.Novelty = []int{3}, true
	for _, shares := range [][][]int{
		{{0}, {1}, {2}},
		{{0, 1, 2}, {}},
		{{0}, {}, {1, 2}, {}},
		{{2}, {0, 2}, {0}, {1}, {1, 2}, {2}}, // copies met too early and too late
	} {
		t.Run(fmt.Sprint(shares), func(t *testing.T) {
			for _, spec := range []networktest.Spec{chainSpec, novelty} {
				m := networktest.Draw(1, spec)
				newChain(t, m, shares...).check(t, m)
			}
		})
	}
}

func TestUpdatingLastLayersFirstLosesNoVerdict(t *testing.T) {
	running := networktest.Draw(1, chainSpec)
	c := newChain(t, running, []int{0}, []int{1}, []int{2}, nil)
	for seed := range uint64(3) {
		next := networktest.Draw(seed+2, chainSpec)
		for at := 3; at > 0; at-- {
			c.update(at, next)
			c.check(t, running)
		}
		c.update(0, next)
		c.check(t, next)
		running = next
	}
}

func TestAHalfRewrittenBankNeverMixesNetworks(t *testing.T) {
	old := networktest.Draw(1, chainSpec)
	c := newChain(t, old, []int{0}, []int{1, 2})
	c.update(1, networktest.Draw(2, chainSpec))
	// The first switch lags two updates behind, and its bank in the second is being emptied.
	last, plan := c.benches[1], sharePlan(old, c.shares[1])
	held, err := last.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	table := plan.Program.TableIndex("layer1_input2")
	for i, entry := range held[table] {
		if i%2 == 0 {
			if err := last.Write(t.Context(), []device.Write{{Change: device.Delete, Table: table, Entry: entry}}); err != nil {
				t.Fatal(err)
			}
		}
	}
	right, none := 0, 0
	for _, row := range networktest.Rows(old, 1, 300) {
		switch got, _ := c.send(frameOf(plan, row)); {
		case slices.Equal(got, answer(old, row)):
			right++
		case slices.Max(got) == simulator.NoClass:
			none++
		default:
			t.Fatalf("row %v got %v, which is neither its network's answer nor none", row, got)
		}
	}
	if right == 0 || none == 0 {
		t.Errorf("%d right and %d unclassified: the test needs both", right, none)
	}
}

func TestHeaderIsNotTrustedFromAnEdgePort(t *testing.T) {
	m := networktest.Draw(1, chainSpec)
	frame := frameOf(sharePlan(m, nil), networktest.Rows(m, 1, 2)[1])
	_, frames := newChain(t, m, []int{0}, []int{1}, []int{2}, nil).send(frame)
	for _, inside := range frames[1:3] {
		classes, after := newChain(t, m, []int{2}).send(inside)
		if slices.Max(classes) != simulator.NoClass || !bytes.Equal(after[0], frame) {
			t.Errorf("a header from an edge port gave %v, or stayed on the packet", classes)
		}
	}
}

func TestHeaderNeverPassesTheMTU(t *testing.T) {
	m := networktest.Draw(1, chainSpec)
	frame := frameOf(sharePlan(m, nil), networktest.Rows(m, 1, 2)[1])
	c := newChain(t, m, []int{0}, []int{1, 2})
	_, frames := c.send(frame)
	var inside packet.Packet
	inside.Parse(frames[0], packet.ShimsOf(sharePlan(m, nil).Program)...)
	const ethernetBytes = 14
	needed := inside.NetworkAt - ethernetBytes + int(inside.Values[packet.IPLength])
	for _, c.mtu = range []int{needed, needed - 1} {
		c.update(0, m)
		classes, frames := c.send(frame)
		if fits := c.mtu == needed; (classes[0] != simulator.NoClass) != fits || bytes.Equal(frames[0], frame) == fits {
			t.Errorf("MTU %d for %d bytes: classes %v, %d bytes added", c.mtu, needed, classes, len(frames[0])-len(frame))
		}
	}
}
