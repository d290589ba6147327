package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// reportPoll is how often a follower looks for new reports.
const reportPoll = time.Second

// ReportQuery chooses reports. A zero field chooses all.
type ReportQuery struct {
	Switch string
	Kinds  []ReportKind
	// Since is compared with the time at which the server got a report.
	Since time.Time
	// Follow waits for more until the context ends, through outages and a recreated stream.
	Follow bool
}

// reportReader remembers how far it has read.
type reportReader struct {
	*Operator
	query    ReportQuery
	created  time.Time
	sequence uint64
	// lastID holds each subject's last report. A switch sends in order, so only that one can come
	// again, and it does if an outage outlasts the server's memory of its ID.
	lastID map[string]string
}

// Reports calls visit once for each chosen report, oldest first, and stops at its first error.
func (o *Operator) Reports(ctx context.Context, query ReportQuery, visit func(Report) error) error {
	reader := reportReader{Operator: o, query: query, lastID: map[string]string{}}
	var stopped error
	deliver := func(report Report) error {
		stopped = visit(report)
		return stopped
	}
	err := reader.read(ctx, deliver)
	if err != nil || !query.Follow {
		return err
	}
	for stopped == nil && sleep(ctx, reportPoll) {
		wasFailing := err != nil
		if err = reader.read(ctx, deliver); err != nil && !wasFailing && stopped == nil && ctx.Err() == nil {
			o.log.Warn("cannot read reports; still trying", "error", err)
		}
	}
	return cmp.Or(stopped, ctx.Err())
}

func (r *reportReader) read(ctx context.Context, visit func(Report) error) error {
	stream, err := r.stream(ctx, r.space.reportStream())
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	if !info.Created.Equal(r.created) {
		r.created, r.sequence = info.Created, 0
	}
	if info.State.LastSeq == r.sequence {
		return nil
	}
	err = scan(ctx, stream, r.selection(serverAhead(info)), func(message stored) error {
		r.sequence = message.sequence
		report, err := DecodeReport(message.data)
		if err != nil || message.subject != r.space.reportSubject(Token(report.Switch), report.Kind) {
			r.log.Warn("skipped a report that is unreadable or not its sender's own", "subject", message.subject, "error", err)
			return nil
		}
		if r.lastID[message.subject] == report.ID || len(r.query.Kinds) > 1 && !slices.Contains(r.query.Kinds, report.Kind) {
			return nil
		}
		r.lastID[message.subject] = report.ID
		return visit(report)
	})
	if err == nil {
		r.sequence = max(r.sequence, info.State.LastSeq)
	}
	return err
}

func (r *reportReader) selection(ahead time.Duration) jetstream.ConsumerConfig {
	// Servers before 2.10 take only one filter.
	kind := ReportKind("*")
	if len(r.query.Kinds) == 1 {
		kind = r.query.Kinds[0]
	}
	selection := jetstream.ConsumerConfig{FilterSubject: r.space.reportSubject(cmp.Or(Token(r.query.Switch), "*"), kind)}
	switch {
	case r.sequence > 0:
		selection.DeliverPolicy, selection.OptStartSeq = jetstream.DeliverByStartSequencePolicy, r.sequence+1
	case !r.query.Since.IsZero():
		selection.DeliverPolicy, selection.OptStartTime = jetstream.DeliverByStartTimePolicy, new(r.query.Since.Add(ahead))
	}
	return selection
}
