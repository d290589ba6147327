package agent_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
)

// trial is a fleet of one switch, under traffic, that is about to meet a fault.
type trial struct {
	*member
	servers *natstest.Processes
	scale   scale
	// last is the model to which the switch must converge.
	last  tree
	seeds uint64
}

type scale struct {
	kills, pushes int
	// fullDisk wraps the agent so that it cannot write to the directory "$0".
	fullDisk []string
}

func (t *trial) next() tree {
	t.seeds++
	t.last = grow(t, t.seeds, 100)
	return t.last
}

// faults each start an agent by begin, and end with an assignment of t.last.
var faults = map[string]func(t *trial, begin func()){
	"server restart": func(t *trial, begin func()) {
		t.start()
		begin()
		t.servers.KillAll()
		t.servers.StartAll()
		t.push(t.next().file)
	},
	"loss of the leader": func(t *trial, begin func()) {
		if t.servers.Len() == 1 {
			t.Skip("a lone server has no leader to lose")
		}
		t.start()
		begin()
		t.killLeader()
		t.push(t.next().file)
	},
	"recreated bucket": func(t *trial, begin func()) {
		t.start()
		begin()
		t.deleteBuckets()
		t.push(t.next().file)
	},
	"partition during a download": func(t *trial, begin func()) {
		network := &fragileNetwork{}
		network.budget.Store(1 << 40)
		t.config.NATS.Dialer = network
		t.start()
		begin()
		network.budget.Store(300 << 10)
		padded := append(t.next().file, bytes.Repeat([]byte{' '}, 1<<20)...)
		t.last.digest = fleet.BlobOf(padded).Digest
		t.push(padded)
		t.eventually("the partition", func() bool { return network.refusals.Load() > 0 })
		network.budget.Store(1 << 40)
	},
	"kill -9": func(t *trial, begin func()) {
		kill := t.spawn()
		begin()
		// Half of the kills fall at a random write of the update, and half at a random time.
		random := rand.New(rand.NewPCG(1, 2))
		for round := range t.scale.kills {
			writes := t.device.Writes() + 1 + random.Uint64N(150)
			t.push(t.next().file)
			if round%2 == 0 {
				time.Sleep(time.Duration(random.Int64N(int64(150 * time.Millisecond))))
			} else {
				t.awaitWrites(writes)
			}
			kill()
			kill = t.spawn()
		}
	},
	"full disk": func(t *trial, begin func()) {
		must(t, os.MkdirAll(t.config.StateDir, 0o700))
		t.spawn(append(t.scale.fullDisk, t.config.StateDir)...)
		begin()
		t.reported("the full disk", func(s fleet.Status) bool { return problem(s, fleet.StateNotSaved) != nil })
		t.push(t.next().file)
	},
	"damaged state": func(t *trial, begin func()) {
		t.start()
		begin()
		t.stop()
		t.eachStateFile(func(path string) error { return os.WriteFile(path, []byte(`{"version":1,"sta`), 0o600) })
		t.push(t.next().file)
		t.start()
	},
	"burst of pushes": func(t *trial, begin func()) {
		t.start()
		begin()
		var blobs []fleet.Blob
		for range t.scale.pushes {
			blobs = append(blobs, t.upload(t.next().file))
		}
		for _, blob := range blobs {
			t.assign(fleet.Assignment{Model: blob})
		}
	},
	// The switch's files are from its future; the operator is in the year 2000, and the server has forgotten all generations.
	"clock set back": func(t *trial, begin func()) {
		t.start()
		begin()
		t.stop()
		future := time.Now().AddDate(1, 0, 0)
		t.eachStateFile(func(path string) error { return os.Chtimes(path, future, future) })
		t.start()
		t.converges(t.last)
		t.deleteBuckets()
		blob := t.upload(t.next().file)
		synctest.Test(t.TB.(*testing.T), func(past *testing.T) {
			operator, err := fleet.Operate(fleet.OperatorConfig{Connection: t.config.NATS.Connection, Key: t.key})
			must(past, err)
			defer operator.Close()
			must(past, assign(past.Context(), operator, fleet.Assignment{Model: blob}))
		})
	},
}

func TestTheSwitchConvergesAfterEachFault(t *testing.T) {
	t.Parallel()
	runFaults(t, 1, scale{kills: 6, pushes: 20, fullDisk: []string{"sh", "-c", `ulimit -f 0 && exec "$@"`}})
}

func runFaults(t *testing.T, servers int, size scale) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := natstest.Cluster(t, servers)
			trial := &trial{member: newMember(t, cluster.URL()), servers: cluster, scale: size}
			var stop func() int
			fault(trial, func() {
				trial.push(trial.next().file)
				trial.converges(trial.last)
				stop = trial.flow(trial.last)
			})
			trial.converges(trial.last)
			t.Logf("converged, with %d packets on the way", stop())
		})
	}
}

func (t *trial) awaitWrites(writes uint64) {
	for deadline := time.Now().Add(time.Second); t.device.Writes() < writes && time.Now().Before(deadline); {
		time.Sleep(50 * time.Microsecond)
	}
}

func (t *trial) killLeader() {
	t.retry(func(ctx context.Context) error {
		stream, err := t.raw.Stream(ctx, "KV_"+instructionBucket)
		if err == nil {
			t.servers.KillNamed(stream.CachedInfo().Cluster.Leader)
		}
		return err
	})
}

func (t *trial) deleteBuckets() {
	must(t, errors.Join(t.raw.DeleteKeyValue(t.Context(), instructionBucket), t.raw.DeleteObjectStore(t.Context(), modelBucket)))
	t.retry(func(ctx context.Context) error { return t.operator.Setup(ctx, fleet.Storage{}) })
}

func (t *trial) eachStateFile(change func(path string) error) {
	must(t, filepath.WalkDir(t.config.StateDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return change(path)
	}))
}

// fragileNetwork delivers so many bytes, and then breaks and refuses connections.
type fragileNetwork struct{ budget, refusals atomic.Int64 }

var errPartitioned = errors.New("partitioned")

func (n *fragileNetwork) Dial(network, address string) (net.Conn, error) {
	if n.budget.Load() < 0 {
		n.refusals.Add(1)
		return nil, errPartitioned
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return fragileConn{conn, n}, nil
}

type fragileConn struct {
	net.Conn
	network *fragileNetwork
}

func (c fragileConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if c.network.budget.Add(-int64(n)) < 0 {
		return 0, errPartitioned
	}
	return n, err
}
