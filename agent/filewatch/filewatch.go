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
	writing event = iota
	finished
)

// Watcher follows one file.
type Watcher struct {
	path  string
	saved func()
	// told is the file as it was at the last call of saved.
	told atomic.Pointer[os.FileInfo]
	// seen is the file at the last look.
	seen os.FileInfo
	open bool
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
	return same(stat(w.path), told)
}

func (w *Watcher) run(ctx context.Context, events <-chan event) {
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-events:
			poll.Reset(pollEvery)
			w.open, w.seen, settled = e == writing, stat(w.path), nil
			if !w.open {
				settled = time.After(settle)
			}
		case <-settled:
			if w.stoodStill() {
				w.tell()
			} else {
				settled = time.After(settle)
			}
		case <-poll.C:
			if w.stoodStill() && !w.open && !same(w.seen, *w.told.Load()) {
				w.tell()
			}
		}
	}
}

// stoodStill looks at the file, and reports whether it is as at the last look.
func (w *Watcher) stoodStill() bool {
	before := w.seen
	w.seen = stat(w.path)
	return same(before, w.seen)
}

func (w *Watcher) tell() {
	w.told.Store(new(w.seen))
	w.saved()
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
