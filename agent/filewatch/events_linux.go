package filewatch

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// kernelEvents follows the file by inotify, or returns nil if it cannot. It does
// without fsnotify, which hides the one event that marks a write as whole: the close.
func kernelEvents(ctx context.Context, path string) <-chan event {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	queue := os.NewFile(uintptr(fd), "inotify")
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	const mask = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVED_TO | unix.IN_DELETE
	if _, err := unix.InotifyAddWatch(fd, filepath.Dir(path), mask); err != nil {
		_ = queue.Close()
		return nil
	}
	context.AfterFunc(ctx, func() { _ = queue.Close() })
	events := make(chan event)
	go forward(ctx, queue, filepath.Base(path), events)
	return events
}

func forward(ctx context.Context, queue *os.File, name string, events chan<- event) {
	buffer := make([]byte, 4096)
	for {
		n, err := queue.Read(buffer)
		if err != nil {
			return
		}
		if last, ok := lastEvent(buffer[:n], name); ok {
			select {
			case events <- last:
			case <-ctx.Done():
				return
			}
		}
	}
}

func lastEvent(records []byte, name string) (last event, found bool) {
	for len(records) > 0 {
		var header unix.InotifyEvent
		size, err := binary.Decode(records, binary.NativeEndian, &header)
		if err != nil {
			break
		}
		about := bytes.TrimRight(records[size:][:header.Len], "\x00")
		records = records[size+int(header.Len):]
		if string(about) == name || header.Mask&unix.IN_Q_OVERFLOW != 0 {
			last, found = finished, true
			if header.Mask&unix.IN_MODIFY != 0 {
				last = writing
			}
		}
	}
	return last, found
}
