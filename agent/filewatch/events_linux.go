package filewatch

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// kernelEvents follows the file by inotify, if it can. It does
// without fsnotify, which hides the one event that marks a write as whole: the close.
func kernelEvents(ctx context.Context, path string) source {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return silence(ctx)
	}
	queue := os.NewFile(uintptr(fd), "inotify")
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	const mask = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVED_TO | unix.IN_DELETE
	if _, err := unix.InotifyAddWatch(fd, filepath.Dir(path), mask); err != nil {
		_ = queue.Close()
		return silence(ctx)
	}
	context.AfterFunc(ctx, func() { _ = queue.Close() })
	buffer := make([]byte, 4096)
	return func(wait time.Duration) event { return await(queue, buffer, filepath.Base(path), wait) }
}

func await(queue *os.File, buffer []byte, name string, wait time.Duration) event {
	for deadline := time.Now().Add(wait); ; {
		_ = queue.SetReadDeadline(deadline) // if it fails, so does the read
		n, err := queue.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) && pending(queue) {
			deadline = time.Now().Add(settle)
		} else if e := lastEvent(buffer[:n], name); e != quiet || err != nil {
			return e
		}
	}
}

// pending reports whether events wait. On a busy machine a deadline can pass before they are noticed.
func pending(queue *os.File) bool {
	size := 0
	if raw, err := queue.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { size, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return size > 0
}

func lastEvent(records []byte, name string) (last event) {
	for len(records) > 0 {
		var header unix.InotifyEvent
		size, err := binary.Decode(records, binary.NativeEndian, &header)
		if err != nil {
			break
		}
		about := bytes.TrimRight(records[size:][:header.Len], "\x00")
		records = records[size+int(header.Len):]
		if string(about) == name || header.Mask&unix.IN_Q_OVERFLOW != 0 {
			last = finished
			if header.Mask&unix.IN_MODIFY != 0 {
				last = writing
			}
		}
	}
	return last
}
