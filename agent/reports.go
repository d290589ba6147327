package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"time"

	"coppice/agent/spool"
	"coppice/transport/fleet"
)

// reporter sends reports through the spool, so that the loop never waits for NATS.
type reporter struct {
	link  *fleet.Link
	log   *slog.Logger
	spool *spool.Spool
	added signal
	// droppedBefore is the count of dropped reports that this process started with.
	droppedBefore uint64
}

func newReporter(config Config, link *fleet.Link, log *slog.Logger) *reporter {
	r := &reporter{link: link, log: log, spool: spool.Open(config.inStateDir("spool"), config.Reports.SpoolMB<<20), added: newSignal()}
	_, r.droppedBefore = r.spool.Counts()
	return r
}

// add may be called from any goroutine. The ID is random, so neither a restart nor the clock can repeat one.
func (r *reporter) add(kind fleet.ReportKind, model string, content any) {
	if r.link == nil {
		return
	}
	payload, err := json.Marshal(content)
	if err == nil {
		payload, err = json.Marshal(fleet.Report{ID: rand.Text(), Kind: kind, Time: time.Now(), Model: model, Payload: payload})
	}
	if err != nil {
		r.log.Error("cannot encode a report", "kind", kind, "error", err)
		return
	}
	r.spool.Add(payload)
	r.added.raise()
}

func (r *reporter) run(ctx context.Context) {
	for failures := 0; ; {
		var retry <-chan time.Time
		if failures++; r.flush(ctx) {
			failures = 0
		} else {
			retry = time.After(min(retryDelay(failures), 5*time.Second))
		}
		select {
		case <-ctx.Done():
			return
		case <-r.added:
		case <-retry:
		}
	}
}

// flush sends what it can, saves the rest, and reports whether all went.
func (r *reporter) flush(ctx context.Context) bool {
	if r.link == nil {
		return true
	}
	err := r.spool.Drain(func(data []byte) error {
		var report fleet.Report
		_ = json.Unmarshal(data, &report) // the link refuses what is left of an unreadable one
		err := r.link.Publish(ctx, report)
		if isProblem(err) {
			r.log.Error("dropped a report", "error", err)
			return spool.ErrUnsendable
		}
		return err
	})
	if err := r.spool.Save(); err != nil {
		r.log.Debug("reports wait in memory", "error", err)
	}
	return err == nil
}
