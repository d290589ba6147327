package filewatch

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// inotify follows a file by its directory. It does without fsnotify,
// which hides the one event that marks a write as whole: the close.
type inotify struct {
	path   string
	queue  *os.File
	raw    syscall.RawConn
	buffer [4096]byte
	// watch and name say where the path led when it was last followed.
	watch int
	name  string
}

// kernelEvents follows the file by inotify, if it can.
func kernelEvents(ctx context.Context, path string) source {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return silence(ctx)
	}
	in := &inotify{path: path, queue: os.NewFile(uintptr(fd), "inotify"), watch: -1}
	in.raw, _ = in.queue.SyscallConn() // it fails only for a nil file
	context.AfterFunc(ctx, func() { _ = in.queue.Close() })
	in.follow()
	return in.await
}

// follow watches where the path leads now, since a symbolic link can be made or turned at any time.
func (in *inotify) follow() {
	const mask = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVED_TO | unix.IN_DELETE | unix.IN_EXCL_UNLINK
	target, err := filepath.EvalSymlinks(in.path)
	if err != nil && in.watch >= 0 {
		return // a file that was removed is likely to come back in the same place
	} else if err != nil {
		target = in.path
	}
	_ = in.raw.Control(func(fd uintptr) { // without a watch, polls still find changes
		watch, _ := unix.InotifyAddWatch(int(fd), filepath.Dir(target), mask)
		if watch != in.watch {
			_, _ = unix.InotifyRmWatch(int(fd), uint32(in.watch))
		}
		in.watch, in.name = watch, filepath.Base(target)
	})
}

func (in *inotify) await(wait time.Duration) event {
	watch, name := in.watch, in.name
	if in.follow(); in.watch != watch || in.name != name {
		return moved
	}
	for deadline := time.Now().Add(wait); ; {
		_ = in.queue.SetReadDeadline(deadline) // if it fails, so does the read
		n, err := in.queue.Read(in.buffer[:])
		if errors.Is(err, os.ErrDeadlineExceeded) && in.pending() {
			deadline = time.Now().Add(settle)
		} else if e := in.lastEvent(in.buffer[:n]); e != quiet || err != nil {
			return e
		}
	}
}

// pending reports whether events wait. On a busy machine a deadline can pass before they are noticed.
func (in *inotify) pending() bool {
	size := 0
	_ = in.raw.Control(func(fd uintptr) { size, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return size > 0
}

func (in *inotify) lastEvent(records []byte) (last event) {
	for len(records) > 0 {
		var header unix.InotifyEvent
		size, err := binary.Decode(records, binary.NativeEndian, &header)
		if err != nil {
			break
		}
		about := bytes.TrimRight(records[size:][:header.Len], "\x00")
		records = records[size+int(header.Len):]
		if int(header.Wd) == in.watch && string(about) == in.name || header.Mask&unix.IN_Q_OVERFLOW != 0 {
			if last = finished; header.Mask&unix.IN_MODIFY != 0 {
				last = writing
			}
		}
	}
	return last
}
