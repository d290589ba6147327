package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Retention of the streams whose size follows from use rather than from the fleet's size.
const (
	// historyLength leaves the instruction before a rollout of thousands of steps in reach.
	historyLength      = 10_000
	historyBytes       = 256 << 20
	defaultReportAge   = 7 * 24 * time.Hour
	defaultReportBytes = 1 << 30
	// duplicateWindow is how long the server remembers a report's ID.
	duplicateWindow = time.Hour
)

// Storage says how a fleet's streams are kept. A zero field stays as it is, or takes its default.
type Storage struct {
	// Replicas is 3 on a cluster and 1 otherwise.
	Replicas    int
	ReportAge   time.Duration
	ReportBytes int64
}

// Setup creates the fleet's streams, or gives existing ones this storage.
func (o *Operator) Setup(ctx context.Context, storage Storage) error {
	_, err := o.setup(ctx, storage, true)
	return err
}

// Ensure creates the streams that are missing, and reports whether there were any.
func (o *Operator) Ensure(ctx context.Context) (created bool, err error) {
	return o.setup(ctx, Storage{}, false)
}

func (o *Operator) setup(ctx context.Context, storage Storage, update bool) (changed bool, err error) {
	if reports, err := o.stream(ctx, o.space.reportStream()); err == nil {
		old := reports.CachedInfo().Config
		storage = Storage{cmp.Or(storage.Replicas, old.Replicas), cmp.Or(storage.ReportAge, old.MaxAge), cmp.Or(storage.ReportBytes, old.MaxBytes)}
	}
	if storage.Replicas == 0 {
		storage.Replicas = 1
		if o.client.Conn().ConnectedClusterName() != "" {
			storage.Replicas = 3
		}
	}
	for name, create := range o.creators(ctx, storage) {
		if _, err = o.stream(ctx, name); errors.Is(err, ErrNoFleet) || err == nil && update {
			changed, err = true, create()
		}
		if err != nil {
			return changed, fmt.Errorf("set up the stream %s: %w", name, err)
		}
	}
	if changed {
		// Switches that found no streams report in at once.
		err = errors.Join(o.client.Conn().Publish(o.space.changedSubject(), nil), o.client.Conn().Flush())
	}
	return changed, err
}

// creators returns what creates or updates each stream, by the stream's name.
func (o *Operator) creators(ctx context.Context, storage Storage) map[string]func() error {
	space, age := o.space, cmp.Or(storage.ReportAge, defaultReportAge)
	creators := map[string]func() error{
		space.instructionStream(): func() error {
			_, err := o.client.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
				Bucket: space.instructionBucket(), Replicas: storage.Replicas,
				RePublish: &jetstream.RePublish{Source: space.instructionSubject(), Destination: space.changedSubject()},
			})
			return err
		},
		space.modelStream(): func() error {
			_, err := o.client.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: space.modelBucket(), Replicas: storage.Replicas})
			return err
		},
	}
	for _, config := range []jetstream.StreamConfig{
		// Not a bucket: in one, a roll-up header would let any switch erase the others' statuses.
		{Name: space.statusStream(), Subjects: []string{space.statusSubject("*")}, MaxMsgsPerSubject: 1, MaxMsgSize: MaxStatusBytes},
		{Name: space.historyStream(), Subjects: []string{space.historySubject()}, MaxMsgs: historyLength, MaxBytes: historyBytes},
		{
			Name: space.reportStream(), Subjects: []string{space.reportSubject("*", "*")},
			MaxAge: age, MaxBytes: cmp.Or(storage.ReportBytes, defaultReportBytes), Duplicates: min(age, duplicateWindow),
		},
	} {
		config.Replicas = storage.Replicas
		creators[config.Name] = func() error {
			_, err := o.client.CreateOrUpdateStream(ctx, config)
			return err
		}
	}
	return creators
}
