package agent_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"coppice/model/treetest"
	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

const (
	instructionBucket = fleet.DefaultFleet + "_instruction"
	modelBucket       = fleet.DefaultFleet + "_models"
)

// member is a rig whose agent belongs to a fleet, with that fleet's operator.
type member struct {
	*rig
	key      *fleet.Key
	operator *fleet.Operator
	// raw changes the server behind the operator's back.
	raw jetstream.JetStream
}

func newMember(tb testing.TB, url string) *member {
	m := &member{rig: newRig(tb, server.Options{Quirks: server.PI()})}
	var err error
	m.key, _, err = fleet.NewKey()
	must(tb, err)
	m.config.NATS.URL, m.config.NATS.Heartbeat, m.config.Trust.Keys = url, 250*time.Millisecond, []string{m.key.Public}
	m.config.Budget.Stages = 6
	m.operator = m.operate(m.key)
	m.retry(func(ctx context.Context) error { return m.operator.Setup(ctx, fleet.Storage{}) })
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	must(tb, err)
	tb.Cleanup(conn.Close)
	m.raw, err = jetstream.New(conn)
	must(tb, err)
	return m
}

func (m *member) operate(key *fleet.Key) *fleet.Operator {
	operator, err := fleet.Operate(fleet.OperatorConfig{Connection: fleet.Connection{URL: m.config.NATS.URL}, Key: key})
	must(m, err)
	m.Cleanup(operator.Close)
	return operator
}

// retry outlasts an election or a restart.
func (m *member) retry(try func(context.Context) error) {
	m.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(m.Context(), 5*time.Second)
		err := try(ctx)
		if cancel(); err == nil || time.Now().After(deadline) {
			must(m, err)
			return
		}
	}
}

func (m *member) upload(file []byte) (blob fleet.Blob) {
	m.Helper()
	m.retry(func(ctx context.Context) (err error) {
		blob, err = m.operator.Upload(ctx, file)
		return err
	})
	return blob
}

// push does not wait for the switch.
func (m *member) push(file []byte) {
	m.Helper()
	m.assign(fleet.Assignment{Model: m.upload(file)})
}

func (m *member) assign(assignment fleet.Assignment) {
	m.Helper()
	m.retry(func(ctx context.Context) error { return assign(ctx, m.operator, assignment) })
}

func assign(ctx context.Context, operator *fleet.Operator, assignment fleet.Assignment) error {
	session, err := rollout.Open(ctx, operator)
	if err != nil {
		return err
	}
	defer session.Close()
	_, err = session.Push(ctx, rollout.Push{Assignment: assignment})
	return err
}

// reported is await for the status as the operator sees it.
func (m *member) reported(what string, holds func(fleet.Status) bool) (status fleet.Status) {
	m.Helper()
	m.eventually(what+" in the reported status", func() bool {
		ctx, cancel := context.WithTimeout(m.Context(), 2*time.Second)
		defer cancel()
		members, _ := m.operator.Members(ctx)
		if len(members) == 1 {
			status = members[0].Status
		}
		return holds(status)
	})
	return status
}

// converges waits for the operator to hear that a model runs, and tests its answers.
func (m *member) converges(model tree) fleet.Status {
	m.Helper()
	status := m.reported("the model", func(s fleet.Status) bool {
		return sound(s) && !s.Stopped && s.Running.Model == model.digest && s.Generation == s.Accepted
	})
	m.expectAnswers(model)
	return status
}

// flow sends packets until the returned function is called, and fails the test for any that gets no class.
func (r *rig) flow(m tree) (stop func() (sent int)) {
	rows, done := treetest.BoundaryRows(m.Model, 2), make(chan struct{})
	var sending sync.WaitGroup
	var sent, lost int
	sending.Go(func() {
		var out simulator.Output
		for ; ; sent++ {
			if err := r.device.Process(m.input(rows[sent%len(rows)]), &out); err != nil || out.Dropped || out.Classes[0] == simulator.NoClass {
				lost++
			}
			if sent%16 > 0 {
				continue
			}
			select {
			case <-done:
				sent++
				return
			case <-time.After(200 * time.Microsecond):
			}
		}
	})
	stop = sync.OnceValue(func() int {
		close(done)
		if sending.Wait(); lost > 0 {
			r.Errorf("%d of %d packets were dropped or unclassified", lost, sent)
		}
		return sent
	})
	r.Cleanup(func() { stop() })
	return stop
}
