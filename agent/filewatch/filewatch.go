// Package filewatch tells when a file has been saved, and keeps quiet while it is being written.
package filewatch

import (
	"context"
	"os"
	"sync/atomic"
	"time"
)

const (
	// settle joins the steps of one save, such as a rename away and a new file.
	settle = 20 * time.Millisecond
	// pollEvery finds what the kernel does not announce, such as a change behind a symbolic link.
	pollEvery = 2 * time.Second
)

// event is what the kernel says about the file.
type event uint8

const (
	quiet event = iota
	writing
	finished
	// moved says that the path leads to another file, whose writers are not known.
	moved
)

// source returns the kernel's latest word on the file, and waits at most so long for one.
type source func(wait time.Duration) event

// silence is the source of a kernel that announces nothing.
func silence(ctx context.Context) source {
	return func(wait time.Duration) event {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
		return quiet
	}
}

// Watcher follows one file.
type Watcher struct {
	path  string
	saved func()
	// told is the file as it was at the last call of saved.
	told atomic.Pointer[os.FileInfo]
	// missed is set if a read has been dropped since.
	missed atomic.Bool
}

// Watch calls saved after each save or removal of the file, until ctx ends. It
// returns once it is watching, so a read after it misses nothing.
func Watch(ctx context.Context, path string, saved func()) *Watcher {
	w := newWatcher(path, saved)
	go w.run(ctx, kernelEvents(ctx, path))
	return w
}

func newWatcher(path string, saved func()) *Watcher {
	w := &Watcher{path: path, saved: saved}
	w.told.Store(new(stat(path)))
	return w
}

// AsSaved calls read, and reports whether it found the file as it was last saved. If not,
// it may have found half of a later save, which is told when it has finished.
func (w *Watcher) AsSaved(read func()) bool {
	told := *w.told.Load()
	read()
	whole := same(stat(w.path), told)
	if !whole {
		w.missed.Store(true)
	}
	return whole
}

// run tells of the file only as it stood all through a wait in which the kernel said nothing.
func (w *Watcher) run(ctx context.Context, next source) {
	for last := quiet; ctx.Err() == nil; {
		wait := pollEvery
		if last == finished {
			wait = settle
		}
		seen := stat(w.path)
		if e := next(wait); e != quiet {
			last = e
			continue
		}
		changed := last == finished || last != writing && (w.missed.Load() || !same(seen, *w.told.Load()))
		if changed && ctx.Err() == nil && same(seen, stat(w.path)) {
			last = quiet
			w.told.Store(&seen)
			w.missed.Store(false)
			w.saved()
		}
	}
}

// stat is nil for a file that cannot be seen.
func stat(path string) os.FileInfo {
	info, _ := os.Stat(path)
	return info
}

func same(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
