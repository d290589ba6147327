package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"coppice/agent/drift"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/simulator"
	"coppice/traffic/packet"
	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
	"coppice/transport/fleet/rollout"
)

func TestAPushIsAnsweredLimitedAndWithdrawn(t *testing.T) {
	t.Parallel()
	m, model := newMember(t, natstest.New(t).URL()), grow(t, 1, 200)
	m.config.NATS.Heartbeat = 0 // with the rig's quick one, a pause of a second would count as being away
	m.start()
	m.reported("the switch", func(s fleet.Status) bool { return s.Budget.Stages == 6 })
	session, err := rollout.Open(t.Context(), m.operator)
	must(t, err)
	defer session.Close()
	session.Timeout = patience
	done := func(outcomes rollout.Outcomes, err error) fleet.Status {
		t.Helper()
		must(t, err)
		must(t, outcomes.Err())
		return outcomes[0].Status
	}

	assignment := fleet.Assignment{Model: m.upload(model.file), Limits: resources.Budget{Stages: 20, Rounds: 2}}
	if s := done(session.Push(t.Context(), rollout.Push{Assignment: assignment})); s.Budget.Stages != 6 || s.Sources["rounds"] != "assignment" {
		t.Errorf("got %+v from %v", s.Budget, s.Sources)
	}
	m.expectAnswers(model)
	if s := done(session.SetLimits(t.Context(), fleet.Target{}, "", func(b *resources.Budget) { b.Rules = 30 })); s.Running.Plan.Entries > 30 {
		t.Errorf("got %+v", s.Running.Plan)
	}

	onlyForwards := func() bool {
		var out simulator.Output
		err := m.device.Process(model.input(make([]uint32, len(model.Features))), &out)
		return err == nil && out.Classes[0] == simulator.NoClass && !out.Dropped && out.Port == 1
	}
	if s := done(session.Release(t.Context(), fleet.Target{})); s.Running != nil || !onlyForwards() {
		t.Errorf("after the withdrawal: %+v", s.Running)
	}
	m.stop()
	m.device.Reboot()
	m.start().eventually("forwarding after a power cut", onlyForwards)
}

func TestASwitchCarriesOnAloneAndItsReportsArriveOnce(t *testing.T) {
	t.Parallel()
	nats := natstest.New(t)
	m, model := newMember(t, nats.URL()), grow(t, 1, 100)
	m.config.Drift.Window, m.config.Drift.MinCount, m.config.BudgetFile = 30*time.Millisecond, 1, m.path("budget.toml")
	m.setBudget("stages = 6")
	m.start()
	m.push(model.file)
	m.awaitModel(model)
	nats.Stop()

	stop := m.flow(model)
	m.eventually("reports in the spool", func() bool {
		waiting, _ := filepath.Glob(m.path("state/spool/v1-*"))
		return len(waiting) > 3
	})
	sent := uint64(stop())
	m.stop()
	m.device.Reboot()
	m.start().awaitModel(model)
	for _, count := range m.expectAnswers(model) {
		sent += count
	}
	m.setBudget(budgetText(6, 20))
	m.awaitBudget(6, 20)

	must(t, nats.Restart())
	var reported uint64
	m.eventually("the reports", func() bool {
		reported = 0
		for _, window := range reportsOf[drift.Window](m, fleet.Window, fleet.Alarm) {
			reported += window.Total()
		}
		return reported >= sent
	})
	if reported != sent {
		t.Errorf("%d packets were reported, of %d", reported, sent)
	}
}

func reportsOf[T any](m *member, kinds ...fleet.ReportKind) (payloads []T) {
	m.retry(func(ctx context.Context) error {
		payloads = nil
		return m.operator.Reports(ctx, fleet.ReportQuery{Kinds: kinds}, func(report fleet.Report) error {
			payloads = append(payloads, *new(T))
			return json.Unmarshal(report.Payload, &payloads[len(payloads)-1])
		})
	})
	return payloads
}

func TestDriftRaisesAnAlarmAndBringsSamples(t *testing.T) {
	t.Parallel()
	m, model := newMember(t, natstest.New(t).URL()), grow(t, 1, 100)
	m.config.Drift.Window, m.config.Drift.SampleRows = 100*time.Millisecond, 100
	m.config.BudgetFile = m.path("budget.toml")
	m.setBudget("stages = 6")
	rows := treetest.BoundaryRows(model.Model, 1)
	var installed, shifted atomic.Bool
	m.options.OnAlive = func() { // on the agent's loop, so that no window ends amid the rows, which are in the tree's order
		if !installed.Load() {
			return
		}
		for _, row := range rows {
			in := model.input(row)
			if shifted.Load() {
				in.Sources[packet.TTL] = 255
			}
			if err := m.device.Process(in, new(simulator.Output)); err != nil {
				t.Error(err)
				return
			}
		}
	}
	m.start()
	m.push(model.file)
	m.awaitModel(model)
	installed.Store(true)
	m.eventually("a learned baseline", func() bool {
		return slices.ContainsFunc(reportsOf[drift.Window](m, fleet.Window), func(w drift.Window) bool { return w.State == drift.Steady })
	})
	shifted.Store(true)
	saves := 0
	m.eventually("samples", func() bool {
		saves++
		m.setBudget(budgetText(6, 9000+saves)) // each save interrupts the sampling
		m.awaitBudget(6, 9000+saves)
		time.Sleep(m.config.Drift.Window)
		return len(reportsOf[drift.Samples](m, fleet.Samples)) > 0
	})
	if rows := reportsOf[drift.Samples](m, fleet.Samples)[0].Rows; len(rows) != m.config.Drift.SampleRows {
		t.Errorf("%d rows were sampled", len(rows))
	}
	ttl := model.Features[3].Name
	if alarm := reportsOf[drift.Window](m, fleet.Alarm)[0]; !slices.Contains(alarm.Moved, ttl) {
		t.Errorf("the alarm names %q, not %q", alarm.Moved, ttl)
	}
}

func TestWhatCannotBeTrustedIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	m, model, other := newMember(t, natstest.New(t).URL()), grow(t, 1, 100), grow(t, 2, 100)
	ctx := t.Context()
	instructions, err := m.raw.KeyValue(ctx, instructionBucket)
	must(t, err)
	objects, err := m.raw.ObjectStore(ctx, modelBucket)
	must(t, err)
	stranger, _, err := fleet.NewKey()
	must(t, err)
	m.start()
	m.push(model.file)
	generation := m.converges(model).Generation
	defer m.flow(model)()

	store := func(key *fleet.Key, generation uint64, blob fleet.Blob, edit ...string) {
		rules := fleet.Rules[fleet.Assignment]{{Value: fleet.Assignment{Generation: generation, Model: blob}}}
		sealed, err := fleet.Seal(&fleet.Instruction{Fleet: fleet.DefaultFleet, Generation: generation, Assignments: rules}, key)
		must(t, err)
		_, err = instructions.Put(ctx, "instruction", []byte(strings.NewReplacer(edit...).Replace(string(sealed))))
		must(t, err)
	}
	next := func() uint64 { generation++; return generation }
	otherBlob := m.upload(other.file)
	for _, test := range []struct {
		send   func()
		code   fleet.Code
		reason string
	}{
		{func() { store(nil, next(), otherBlob) }, fleet.Unsigned, "not signed"},
		{func() { store(stranger, next(), otherBlob) }, fleet.UnknownKey, "not a trusted key"},
		{func() { store(m.key, next(), fleet.BlobOf(model.file), model.digest, other.digest) }, fleet.Tampered, "signature"},
		{func() { store(m.key, 1, otherBlob) }, fleet.Replayed, "older"},
		{func() { store(m.key, next(), fleet.Blob{Digest: other.digest, Size: 1 << 40}) }, fleet.Oversized, "limit"},
		{func() { store(m.key, next(), m.upload(bomb(t))) }, fleet.BadModel, "expand past"},
		{func() { store(m.key, next(), m.upload(other.file[:999])) }, fleet.BadModel, "cut off"},
		{func() { replace(t, objects, other); store(m.key, next(), otherBlob) }, fleet.Tampered, "signed digest"},
	} {
		test.send()
		status := m.reported(test.reason, func(s fleet.Status) bool {
			p := problem(s, test.code)
			return p != nil && strings.Contains(p.Message, test.reason)
		})
		if status.Running.Model != model.digest || status.Adaptations != 1 {
			t.Fatalf("after %q: %+v", test.reason, status.Running)
		}
	}
}

// bomb is 64 MiB of blanks in a few dozen kilobytes.
func bomb(t *testing.T) []byte {
	member, err := model.Compress(bytes.Repeat([]byte{' '}, 1<<20))
	must(t, err)
	return bytes.Repeat(member, 64)
}

func replace(t *testing.T, objects jetstream.ObjectStore, m tree) {
	_, err := objects.PutBytes(t.Context(), m.digest, bytes.Replace(m.file, []byte("1"), []byte("2"), 1))
	must(t, err)
}
