//go:build soak

package cli

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"coppice/agent"
	"coppice/internal/shareddata"
	"coppice/transport/fleet/natstest"
)

// meter counts what switches and NATS send each other.
type meter struct{ up, down, messages atomic.Int64 }

func (m *meter) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return meteredConn{conn, m}, err
}

type meteredConn struct {
	net.Conn
	*meter
}

func (c meteredConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.down.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(data []byte) (int, error) {
	c.up.Add(int64(len(data)))
	c.messages.Add(int64(bytes.Count(data, []byte("PUB "))))
	return c.Conn.Write(data)
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for another argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// converge prints what a push, a further instruction and a status cost. Agents, switches and commands share this process; the servers have their own.
func converge(t *testing.T, switches int, model func(*fleetBench) string) {
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint("servers=", servers), func(t *testing.T) {
			f, wire := operateAt(t, natstest.Cluster(t, servers).URL()), &meter{}
			f.start(switches, func(number int, config *agent.Config) {
				config.NATS.Dialer, config.Budget.Stages = wire, []int{5, 8, 12}[number%3]
			})
			measure := func(what string, do func()) {
				wire.up.Store(0)
				wire.down.Store(0)
				wire.messages.Store(0)
				start, used := time.Now(), processorTime()
				do()
				t.Logf("%s: %.2f s, %.2f s of processor; each switch sent %.1f messages of %d bytes in all, and got %d bytes", what,
					time.Since(start).Seconds(), (processorTime() - used).Seconds(),
					float64(wire.messages.Load())/float64(switches), wire.up.Load()/int64(switches), wire.down.Load()/int64(switches))
			}
			path := model(f)
			measure("push", func() { f.says(f.signed(0, "push", path), fmt.Sprintf("done: %d switches", switches)) })
			measure("another instruction", func() { f.signed(0, "resign") })
			measure("status", func() {
				if out, _ := f.exits(0, "status", "--nats", f.url); strings.Count(out, " ok\n") != switches {
					t.Errorf("got %s", out)
				}
			})
		})
	}
}

func TestSoakTwoHundredSwitchesTakeTheSharedTree(t *testing.T) {
	tree := shareddata.Path(t, shareddata.DryadTree)
	converge(t, 200, func(*fleetBench) string { return tree })
}

func TestSoakAThousandSwitchesTakeASmallTree(t *testing.T) {
	converge(t, 1000, func(f *fleetBench) string { return f.tree("small", 30) })
}
