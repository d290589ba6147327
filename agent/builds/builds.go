// Package builds compiles programs in the background, one at a time, so that an
// agent goes on serving its switch while the P4 compiler runs.
package builds

import (
	"context"
	"errors"
	"iter"
	"time"

	"coppice/compiler/p4c"
	"coppice/compiler/program"
)

// ErrPending means that the program is being compiled.
var ErrPending = errors.New("the program is being compiled")

// Compile builds a program. One that is built ahead of need goes only into the cache.
type Compile func(ctx context.Context, p *program.Program, ahead bool) (*p4c.Result, error)

// Queue is used from one goroutine.
type Queue struct {
	Compile Compile
	// Patience is how long Get waits, so that a program from the cache needs no second call.
	Patience time.Duration

	current *job
	failed  map[string]error
}

type job struct {
	// hash is empty for work ahead of need.
	hash   string
	cancel context.CancelFunc
	done   chan struct{}
	seen   bool
	result *p4c.Result
	err    error
}

// Get returns the compiled program, the reason why it could not be compiled, or
// ErrPending. It cancels any other work.
func (q *Queue) Get(ctx context.Context, p *program.Program) (*p4c.Result, error) {
	hash := p.Hash()
	if err := q.failed[hash]; err != nil {
		return nil, err
	}
	if q.current == nil || q.current.hash != hash {
		q.start(ctx, hash, func(ctx context.Context) (*p4c.Result, error) { return q.Compile(ctx, p, false) })
		select {
		case <-q.current.done:
		case <-time.After(q.Patience):
		}
	}
	j := q.current
	select {
	case <-j.done:
	default:
		return nil, ErrPending
	}
	q.Stop()
	if j.err != nil {
		if q.failed == nil {
			q.failed = map[string]error{}
		}
		q.failed[hash] = j.err
	}
	return j.result, j.err
}

// Forget has failed programs tried again, and reports whether there were any.
func (q *Queue) Forget() bool {
	had := len(q.failed) > 0
	clear(q.failed)
	return had
}

// Ahead replaces any other work by compiling programs that may soon be needed.
// It draws on them in the background.
func (q *Queue) Ahead(ctx context.Context, programs func(context.Context) iter.Seq[*program.Program]) {
	q.start(ctx, "", func(ctx context.Context) (*p4c.Result, error) {
		for p := range programs(ctx) {
			if _, _ = q.Compile(ctx, p, true); ctx.Err() != nil { // a failure shows when the program is needed
				break
			}
		}
		return nil, nil
	})
}

// Ready is closed when a program for which Get returned ErrPending is finished.
// After that, call Seen. It is nil if no program is awaited.
func (q *Queue) Ready() <-chan struct{} {
	if q.current == nil || q.current.hash == "" || q.current.seen {
		return nil
	}
	return q.current.done
}

// Seen acknowledges Ready. The result waits for Get.
func (q *Queue) Seen() { q.current.seen = true }

// Abandon cancels the program that is awaited, if there is one.
func (q *Queue) Abandon() {
	if q.current != nil && q.current.hash != "" {
		q.Stop()
	}
}

// Stop cancels all work and waits for it to end.
func (q *Queue) Stop() {
	if q.current != nil {
		q.current.cancel()
		<-q.current.done
		q.current = nil
	}
}

func (q *Queue) start(ctx context.Context, hash string, work func(context.Context) (*p4c.Result, error)) {
	q.Stop()
	ctx, cancel := context.WithCancel(ctx)
	j := &job{hash: hash, cancel: cancel, done: make(chan struct{})}
	q.current = j
	go func() {
		defer close(j.done)
		j.result, j.err = work(ctx)
	}()
}
