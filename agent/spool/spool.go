// Package spool queues messages until they can be sent. It is bounded, drops the
// oldest first, and touches the disk only for messages that have to wait.
package spool

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/google/renameio/v2"
)

const (
	// fileName holds the format's version, the place in the queue and a checksum.
	fileName    = "v1-%d-%08x"
	firstNumber = 1_000_000_000_000_000 // all numbers have one length, so names sort
	droppedFile = "dropped"
	// block is what the smallest file takes of a disk.
	block = 4096
)

// Spool is a queue. One goroutine may drain it while others add.
type Spool struct {
	dir   string
	limit int64

	mu                    sync.Mutex
	queue                 []*message
	size, next            int64
	dropped, savedDropped uint64
}

type message struct {
	number, size int64
	sum          uint32
	// data is nil once the message is on disk.
	data []byte
}

// Open returns a spool of at most limit bytes with the messages that wait in dir.
// With no dir it lives in memory.
func Open(dir string, limit int64) *Spool {
	s := &Spool{dir: dir, limit: limit, next: firstNumber}
	files, _ := os.ReadDir(dir) // Save makes the directory, and reports what is wrong with it.
	for _, file := range files {
		s.restore(file)
	}
	s.trim()
	return s
}

func (s *Spool) restore(file fs.DirEntry) {
	path, m := filepath.Join(s.dir, file.Name()), &message{}
	if file.Name() == droppedFile {
		text, _ := os.ReadFile(path)
		s.dropped, _ = strconv.ParseUint(string(text), 10, 64)
		s.savedDropped = s.dropped
		return
	}
	info, statErr := file.Info()
	if _, err := fmt.Sscanf(file.Name(), fileName, &m.number, &m.sum); err != nil || statErr != nil {
		_ = os.Remove(path) // left by a write that was cut off
		return
	}
	s.push(m, info.Size())
}

// Add queues a message.
func (s *Spool) Add(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.push(&message{number: s.next, sum: crc32.ChecksumIEEE(data), data: data}, int64(len(data)))
	s.trim()
}

// ErrUnsendable is send's answer for a message that no later try can deliver. It is dropped.
var ErrUnsendable = errors.New("the message cannot be sent")

// Drain sends the messages, oldest first, up to the first that send fails on.
func (s *Spool) Drain(send func([]byte) error) error {
	for m, data := s.oldest(); m != nil; m, data = s.oldest() {
		err := send(data)
		if err != nil && !errors.Is(err, ErrUnsendable) {
			return err
		}
		s.finish(m, err == nil)
	}
	return nil
}

// Save writes the waiting messages to disk. Those that it cannot write stay in memory.
func (s *Spool) Save() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		return nil
	}
	for _, m := range s.queue {
		if m.data != nil {
			if err := s.write(s.path(m), m.data); err != nil {
				return err
			}
			m.data = nil
		}
	}
	if s.dropped != s.savedDropped {
		if err := s.write(filepath.Join(s.dir, droppedFile), strconv.AppendUint(nil, s.dropped, 10)); err != nil {
			return err
		}
		s.savedDropped = s.dropped
	}
	return nil
}

// Counts returns how many messages wait, and how many were ever dropped for room or damage.
func (s *Spool) Counts() (waiting int, dropped uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.queue), s.dropped
}

func (s *Spool) write(path string, data []byte) error {
	return errors.Join(os.MkdirAll(s.dir, 0o700), renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(s.dir)))
}

func (s *Spool) oldest() (*message, []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		m := s.queue[0]
		if m.data != nil {
			return m, m.data
		}
		if data, err := os.ReadFile(s.path(m)); err == nil && crc32.ChecksumIEEE(data) == m.sum {
			return m, data
		}
		s.pop()
		s.dropped++
	}
	return nil, nil
}

func (s *Spool) finish(m *message, sent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !sent {
		s.dropped++
	}
	if len(s.queue) > 0 && s.queue[0] == m {
		s.pop()
	} else {
		s.dropped-- // trimmed while it was on its way
	}
}

func (s *Spool) push(m *message, length int64) {
	m.size = (length + block - 1) / block * block
	s.queue = append(s.queue, m)
	s.size += m.size
	s.next = m.number + 1
}

func (s *Spool) pop() {
	m := s.queue[0]
	s.queue[0], s.queue = nil, s.queue[1:]
	s.size -= m.size
	if m.data == nil {
		_ = os.Remove(s.path(m)) // a file that stays is sent again, and the receiver knows it by its id
	}
}

func (s *Spool) trim() {
	for s.size > s.limit {
		s.pop()
		s.dropped++
	}
}

func (s *Spool) path(m *message) string {
	return filepath.Join(s.dir, fmt.Sprintf(fileName, m.number, m.sum))
}
