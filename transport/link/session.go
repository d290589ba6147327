package link

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/status"

	"coppice/transport/device"
)

// handover is how long after connecting the client doubts that another controller holds
// the device: that may be its own last stream, whose end the server has not seen yet.
const handover = 500 * time.Millisecond

// Standing is what a client may do on an open stream.
type Standing[Stream any] struct {
	// Settled is false while the device's answer is awaited.
	Settled bool
	// Refusal is nil if the client may write.
	Refusal error
	Stream  Stream

	// ended is set once the stream is gone.
	ended bool
}

// Session keeps a stream to a device open, and opens another whenever it breaks.
type Session[Stream any] struct {
	stop           context.CancelFunc
	stopped        chan struct{}
	retry, changes chan struct{}
	epoch          atomic.Uint64

	mu      sync.Mutex
	now     Standing[Stream]
	updated chan struct{}
	// joined is set if the present stream has had an answer, and news if the next answer is a change.
	joined, news bool
	doubtEnds    time.Time
}

// NewSession returns a session that waits for Start.
func NewSession[Stream any]() *Session[Stream] {
	return &Session[Stream]{
		stopped: make(chan struct{}), retry: make(chan struct{}, 1), changes: make(chan struct{}, 1),
		updated: make(chan struct{}), doubtEnds: time.Now().Add(handover),
	}
}

// Start calls hold again and again. It opens a stream, calls Update as answers come, and returns why the stream ended.
func (s *Session[Stream]) Start(hold func(context.Context) error) {
	const shortest, longest = 20 * time.Millisecond, 2 * time.Second
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go func() {
		defer close(s.stopped)
		for pause := shortest; ctx.Err() == nil; pause = min(2*pause, longest) {
			attempt, cancel := context.WithCancel(ctx)
			err := hold(attempt)
			if cancel(); s.end(err) {
				pause = shortest
			}
			select {
			case <-ctx.Done():
			case <-s.retry:
			case <-time.After(pause):
			}
		}
	}()
}

// Close ends the stream for good.
func (s *Session[Stream]) Close() {
	s.stop()
	<-s.stopped
}

// Update records the standing on the present stream.
func (s *Session[Stream]) Update(now Standing[Stream]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := !s.now.Settled || s.now.ended || (s.now.Refusal == nil) != (now.Refusal == nil)
	if now.Settled && changed && s.news {
		s.Signal()
	}
	if now.Settled {
		s.joined, s.news = true, true
	}
	s.publish(now)
}

func (s *Session[Stream]) end(err error) (joined bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if joined = s.joined; joined {
		s.Signal()
	}
	if joined || !errors.Is(err, device.ErrNotPrimary) {
		s.doubtEnds = time.Now().Add(handover)
	}
	s.joined, s.news = false, true
	s.publish(Standing[Stream]{Settled: true, Refusal: err, ended: true})
	return joined
}

func (s *Session[Stream]) publish(now Standing[Stream]) {
	close(s.updated)
	s.now, s.updated = now, make(chan struct{})
}

// Signal says that the device may have changed. Signals that nobody has read merge.
func (s *Session[Stream]) Signal() {
	s.epoch.Add(1)
	nudge(s.changes)
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Changes is the channel that Signal wakes.
func (s *Session[Stream]) Changes() <-chan struct{} { return s.changes }

// Epoch rises with every Signal.
func (s *Session[Stream]) Epoch() uint64 { return s.epoch.Load() }

// Await returns the stream once the standing is settled, or why the client may not write.
func (s *Session[Stream]) Await(ctx context.Context, timeout time.Duration) (Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for first := true; ; first = false {
		s.mu.Lock()
		now, updated, doubt := s.now, s.updated, time.Until(s.doubtEnds)
		s.mu.Unlock()
		var doubtEnds <-chan time.Time
		switch {
		case first && now.ended: // the device may be back since that attempt
			nudge(s.retry)
		case !now.Settled:
		case doubt > 0 && errors.Is(now.Refusal, device.ErrNotPrimary):
			doubtEnds = time.After(doubt)
		default:
			return now.Stream, now.Refusal
		}
		select {
		case <-updated:
		case <-doubtEnds:
		case <-s.stopped:
			return now.Stream, net.ErrClosed
		case <-ctx.Done():
			return now.Stream, Explain(status.FromContextError(ctx.Err()).Err())
		}
	}
}
