package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoFleet means that the server lacks one of the fleet's streams.
var ErrNoFleet = errors.New("the server does not know this fleet yet; run coppice setup")

// OperatorConfig describes someone who runs a fleet.
type OperatorConfig struct {
	Connection
	// Key signs instructions. Without one they are unsigned, which switches refuse by default.
	Key *Key
	// Trust lists the other keys whose instructions the operator will build on.
	Trust  Trust
	Author string
	// Force builds on the newest trusted instruction even if the server's is untrusted or out of date.
	Force bool
}

// Operator reads a fleet's state and changes it.
type Operator struct {
	config OperatorConfig
	space  namespace
	client jetstream.JetStream
	log    *slog.Logger
}

// Operate connects to a fleet. Unlike Join, it fails if no server answers.
func Operate(config OperatorConfig) (*Operator, error) {
	space, err := newNamespace(config.Fleet)
	if err := errors.Join(err, config.Trust.Check()); err != nil {
		return nil, err
	}
	if config.Key != nil {
		config.Trust.Keys = append([]string{config.Key.Public}, config.Trust.Keys...)
	}
	conn, err := config.dial(nats.Name("coppice operator"))
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	client, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Operator{config: config, space: space, client: client, log: config.logger()}, nil
}

// Close disconnects.
func (o *Operator) Close() { o.client.Conn().Close() }

// Connected reports whether a server is reachable now.
func (o *Operator) Connected() bool { return o.client.Conn().IsConnected() }

// Author is the name under which the operator's changes are recorded.
func (o *Operator) Author() string { return o.config.Author }

// Forced reports whether the operator has chosen to override others.
func (o *Operator) Forced() bool { return o.config.Force }

func (o *Operator) stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := o.client.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrNoFleet
	}
	return stream, err
}

// serverAhead is how far the server's clock is ahead of ours. Servers before 2.10 do not tell their time.
func serverAhead(info *jetstream.StreamInfo) time.Duration {
	return time.Until(cmp.Or(info.TimeStamp, time.Now()))
}

// stored is a message as a stream holds it.
type stored struct {
	subject  string
	data     []byte
	sequence uint64
	time     time.Time
}

// scan calls visit for each message that a stream now holds and that selection chooses.
func scan(ctx context.Context, stream jetstream.Stream, selection jetstream.ConsumerConfig, visit func(stored) error) error {
	selection.AckPolicy, selection.InactiveThreshold = jetstream.AckNonePolicy, time.Minute
	selection.MemoryStorage, selection.Replicas = true, 1
	consumer, err := stream.CreateConsumer(ctx, selection)
	if err != nil {
		return err
	}
	defer stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) //nolint:errcheck // it expires anyway
	created := time.Now()
	for pending := consumer.CachedInfo().NumPending; pending > 0 && ctx.Err() == nil; {
		batch, err := consumer.Fetch(int(min(pending, 500)), jetstream.FetchMaxWait(requestTimeout/2))
		if err != nil {
			return err
		}
		before := pending
		for message := range batch.Messages() {
			meta, err := message.Metadata()
			if err != nil {
				return err
			}
			if err := visit(stored{message.Subject(), message.Data(), meta.Sequence.Stream, meta.Timestamp}); err != nil {
				return err
			}
			// A message that is replaced meanwhile comes later, so only the server knows what is left.
			pending = meta.NumPending
		}
		switch err := batch.Error(); {
		// In a cluster, our server may not have heard of the new consumer yet.
		case errors.Is(err, nats.ErrNoResponders) && time.Since(created) < requestTimeout:
			sleep(ctx, 20*time.Millisecond)
			continue
		case err != nil:
			return err
		}
		if pending == before {
			info, err := consumer.Info(ctx)
			if err != nil {
				return err
			}
			pending = info.NumPending
		}
	}
	return ctx.Err()
}
