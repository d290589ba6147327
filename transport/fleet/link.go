package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	defaultHeartbeat = 30 * time.Second
	firstRetry       = 250 * time.Millisecond
)

// LinkConfig describes a switch to its fleet.
type LinkConfig struct {
	Connection
	Trust  Trust
	Name   string
	Labels map[string]string
	// Held is the last Desired that the switch saved. Older instructions are refused.
	Held Desired
	// Heartbeat is the time between polls, and the longest between statuses; 30 s if zero.
	Heartbeat time.Duration
}

// Link is a switch's connection to its fleet. It holds no JetStream consumer,
// since those can go silent: it hears of changes by a plain subscription, and
// polls. It never gives up. Its methods may be called from any goroutine.
type Link struct {
	config LinkConfig
	space  namespace
	token  string
	log    *slog.Logger

	client  atomic.Pointer[jetstream.JetStream]
	desired chan Desired
	pollNow chan struct{}
	sendNow chan struct{}
	stop    context.CancelFunc
	loops   sync.WaitGroup

	// heard counts the instructions that came unasked. hearing is held while any is considered.
	heard   atomic.Uint64
	hearing sync.Mutex

	mutex   sync.Mutex
	held    Desired
	status  *Status
	refused *refused
}

// Join starts a link. It fails only for a bad configuration, not for a server that is down.
func Join(config LinkConfig) (*Link, error) {
	link, err := newLink(config)
	if err != nil {
		return nil, err
	}
	if err := link.connect(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	link.stop = stop
	link.loops.Go(func() { link.repeat(ctx, "read the instruction", link.pollNow, link.poll) })
	link.loops.Go(func() { link.repeat(ctx, "send the status", link.sendNow, link.sendHeartbeat) })
	return link, nil
}

func newLink(config LinkConfig) (*Link, error) {
	space, err := newNamespace(config.Fleet)
	if err := errors.Join(err, CheckName(config.Name), config.Trust.Check()); err != nil {
		return nil, err
	}
	config.Heartbeat = cmp.Or(config.Heartbeat, defaultHeartbeat)
	return &Link{
		config: config, space: space, token: Token(config.Name), log: config.logger(), held: config.Held,
		desired: make(chan Desired, 1), pollNow: make(chan struct{}, 1), sendNow: make(chan struct{}, 1),
	}, nil
}

func (l *Link) clientOptions() []nats.Option {
	return []nats.Option{nats.Name(l.token), nats.CustomInboxPrefix(l.space.inboxPrefix(l.token))}
}

func (l *Link) connect() error {
	catchUp := func(*nats.Conn) {
		l.log.Info("connected to NATS")
		l.refresh()
	}
	conn, err := l.config.dial(append(l.clientOptions(),
		nats.RetryOnFailedConnect(true), nats.ConnectHandler(catchUp), nats.ReconnectHandler(catchUp))...)
	if err != nil {
		return err
	}
	client, err := jetstream.New(conn)
	if err == nil {
		_, err = conn.Subscribe(l.space.changedSubject(), l.hear)
	}
	if err != nil {
		conn.Close()
		return err
	}
	l.client.Store(&client)
	return nil
}

func (l *Link) jetStream() jetstream.JetStream { return *l.client.Load() }

// Desired delivers the switch's part of each new verified instruction. A
// reader that falls behind gets only the newest.
func (l *Link) Desired() <-chan Desired { return l.desired }

// Connected reports whether a server is reachable now.
func (l *Link) Connected() bool { return l.jetStream().Conn().IsConnected() }

// Publish stores a report and waits for the server to say so. Sending it again
// is safe. A Problem means that it can never be sent.
func (l *Link) Publish(ctx context.Context, report Report) error {
	report.Version, report.Switch = Version, l.config.Name
	data, err := json.Marshal(report)
	if err != nil || report.ID == "" || report.Kind == "" {
		return Problem{Code: Malformed, Message: "a report needs an ID, a kind and a JSON payload"}
	}
	if len(data) > MaxReportBytes {
		return Problem{Code: Oversized, Message: fmt.Sprintf("a report has %d bytes, over the limit of %d", len(data), MaxReportBytes)}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	subject := l.space.reportSubject(l.token, ReportKind(Token(string(report.Kind))))
	_, err = l.jetStream().Publish(ctx, subject, data, jetstream.WithMsgID(l.token+"."+Token(report.ID)))
	return err
}

// Close tells the fleet that the agent has stopped, if it can do so quickly, and disconnects.
func (l *Link) Close() {
	l.stop()
	l.loops.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := l.sendStatus(ctx, true); err != nil {
		l.log.Debug("could not send the last status", "error", err)
	}
	l.jetStream().Conn().Close()
}

func (l *Link) refresh() {
	wake(l.pollNow)
	wake(l.sendNow)
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// repeat does a job at once, on each signal and each heartbeat, and sooner after a failure.
func (l *Link) repeat(ctx context.Context, what string, signal <-chan struct{}, job func(context.Context) error) {
	retry := firstRetry
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout/2)
		err := job(attempt)
		cancel()
		wait := l.config.Heartbeat
		if err == nil {
			retry = firstRetry
		} else {
			if retry == 4*firstRetry && ctx.Err() == nil && l.Connected() {
				l.log.Warn("cannot "+what+"; still trying", "error", err)
			}
			wait, retry = min(retry, wait), min(2*retry, defaultHeartbeat)
		}
		select {
		case <-ctx.Done():
			return
		case <-signal:
		// The jitter keeps a fleet that started together from asking together.
		case <-time.After(wait - rand.N(wait/5+1)):
		}
	}
}
