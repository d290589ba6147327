// Package filewatch tells when a file has been saved, and keeps quiet while it is being written.
package filewatch

import (
	"context"
	"os"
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

// Watch calls saved after each save or removal of the file, until ctx ends. It
// returns once it is watching, so a read after it misses nothing.
func Watch(ctx context.Context, path string, saved func()) {
	w := watcher{path: path, saved: saved, told: stat(path)}
	go w.run(ctx, kernelEvents(ctx, path))
}

type watcher struct {
	path  string
	saved func()
	// told is the file as it was at the last call of saved, and polled as the last poll saw it.
	told, polled os.FileInfo
	open         bool
}

func (w *watcher) run(ctx context.Context, events <-chan event) {
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-events:
			w.open, settled = e == writing, nil
			if !w.open {
				settled = time.After(settle)
			}
		case <-settled:
			w.tell()
		case <-poll.C:
			w.poll()
		}
	}
}

// poll reports a change only once the file has stood still for a whole period.
func (w *watcher) poll() {
	now := stat(w.path)
	if !w.open && !same(now, w.told) && same(now, w.polled) {
		w.tell()
	}
	w.polled = now
}

func (w *watcher) tell() {
	w.told = stat(w.path)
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
