// Package state keeps what an agent needs to carry on alone: its last
// instruction, its last good model, and which programs it loaded. Every write is
// atomic. What cannot be written stays in memory, and is tried again by the next Save.
package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"

	"coppice/resources"
	"coppice/transport/fleet"
)

// Version is the format of the state file.
const Version = 1

const (
	stateFile = "state.json"
	blobDir   = "blobs"
	loadedDir = "loaded"
)

// ErrDamaged means that the state file could not be used. The Store works all the same, from nothing.
var ErrDamaged = errors.New("the saved state is damaged")

// ErrInUse means that the directory is another agent's.
var ErrInUse = errors.New("another agent is using it")

// State is the content of the state file.
type State struct {
	// Desired is the switch's part of the newest instruction accepted.
	Desired fleet.Desired `json:"desired"`
	// Good is what was last installed.
	Good Good `json:"good,omitzero"`
	// FileBudget is the last good content of the budget file.
	FileBudget *resources.Budget `json:"file_budget,omitempty"`
}

// Good is an installation that worked.
type Good struct {
	Assignment fleet.Assignment `json:"assignment"`
	// Withdrawn is set once the model has been unassigned, and the switch only forwards.
	Withdrawn bool             `json:"withdrawn,omitempty"`
	Budget    resources.Budget `json:"budget"`
	// Program is the serialised program, and Capacity what its tables were found to hold.
	Program  fleet.Blob     `json:"program"`
	Capacity map[string]int `json:"capacity,omitempty"`
	// Epoch counts the plans installed; Plan tells the last from the next.
	Epoch uint32 `json:"epoch"`
	Plan  string `json:"plan"`
}

type envelope struct {
	Version  int             `json:"version"`
	Checksum string          `json:"sha256"`
	State    json.RawMessage `json:"state"`
}

// Store is a state directory, held by one agent and used from one goroutine.
type Store struct {
	State

	dir  string
	lock *os.File
	// written is the state file's content, and unsaved holds the blobs that are not on disk.
	written []byte
	unsaved map[string][]byte
	loaded  []string
}

// Open takes a directory for this process. With no directory, nothing outlives the Store.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, unsaved: map[string][]byte{}}
	if dir == "" {
		return s, nil
	}
	if err := cmp.Or(os.MkdirAll(dir, 0o700), s.acquire()); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	s.loaded = s.list(loadedDir)
	err := s.read()
	if err != nil && !errors.Is(err, ErrDamaged) {
		s.Close()
		return nil, err
	}
	return s, err
}

// Inspect tells which programs were loaded by the agent of a directory, and changes
// nothing. Its error is ErrInUse while that agent runs.
func Inspect(dir string) (loaded []string, err error) {
	s := &Store{dir: dir}
	defer s.Close()
	return s.list(loadedDir), s.acquire()
}

func (s *Store) acquire() (err error) {
	if s.lock, err = os.Open(s.dir); err != nil {
		return err
	}
	if errors.Is(syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		s.Close()
		return fmt.Errorf("%s: %w", s.dir, ErrInUse)
	}
	return nil
}

// Close lets another agent take the directory.
func (s *Store) Close() {
	if s.lock != nil {
		// A child that has forked and not yet started its program shares the lock, so closing is not enough.
		_ = syscall.Flock(int(s.lock.Fd()), syscall.LOCK_UN)
		_ = s.lock.Close()
	}
}

func (s *Store) read() error {
	path := filepath.Join(s.dir, stateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if errors.Is(err, fs.ErrPermission) {
		return err
	}
	var sealed envelope
	err = cmp.Or(err, json.Unmarshal(data, &sealed))
	switch intact := err == nil && sealed.Checksum == checksum(sealed.Version, sealed.State); {
	case intact && sealed.Version > Version:
		return fmt.Errorf("%s has format %d, and this agent reads format %d; upgrade the agent or remove the file", path, sealed.Version, Version)
	case intact && json.Unmarshal(sealed.State, &s.State) == nil:
		s.written = data
		return nil
	}
	s.State = State{}
	_ = os.Rename(path, path+".damaged") // if it stays, the next Save replaces it
	return fmt.Errorf("%w: %s fails its checksum", ErrDamaged, path)
}

func checksum(version int, state []byte) string {
	return fleet.BlobOf(fmt.Appendf(nil, "%d %s", version, state)).Digest
}

// Put keeps data under its digest. It is dropped by the first Save at which nothing refers to it.
func (s *Store) Put(data []byte) fleet.Blob {
	blob := fleet.BlobOf(data)
	if _, held := s.Get(blob); !held {
		s.unsaved[blob.Digest] = data
	}
	return blob
}

// Get returns a blob, if it is held and undamaged.
func (s *Store) Get(blob fleet.Blob) ([]byte, bool) {
	if data, held := s.unsaved[blob.Digest]; held || s.dir == "" || !filepath.IsLocal(blob.Digest) {
		return data, held
	}
	data, err := os.ReadFile(filepath.Join(s.dir, blobDir, blob.Digest))
	return data, err == nil && fleet.BlobOf(data) == blob
}

// Save writes what has changed, and then drops the blobs that neither the state nor keep refers to.
func (s *Store) Save(keep ...fleet.Blob) error {
	keep = slices.Concat(keep, s.Desired.Assignment.Blobs(), s.Good.Assignment.Blobs(), []fleet.Blob{s.Good.Program})
	unused := func(digest string) bool {
		return !slices.ContainsFunc(keep, func(blob fleet.Blob) bool { return blob.Digest == digest })
	}
	maps.DeleteFunc(s.unsaved, func(digest string, _ []byte) bool { return unused(digest) })
	if s.dir == "" {
		return nil
	}
	// The small files go even if a blob does not, since the generation guards against replays.
	if err := cmp.Or(s.writeLoaded(), s.writeBlobs(), s.writeState()); err != nil {
		return err
	}
	return s.remove(blobDir, unused)
}

func (s *Store) writeBlobs() error {
	for digest, data := range s.unsaved {
		if err := s.write(filepath.Join(blobDir, digest), data); err != nil {
			return err
		}
		delete(s.unsaved, digest)
	}
	return nil
}

func (s *Store) writeState() error {
	content, err := json.Marshal(s.State)
	if err != nil {
		return err
	}
	data, err := json.Marshal(envelope{Version, checksum(Version, content), content})
	if err != nil || bytes.Equal(data, s.written) {
		return err
	}
	if err = s.write(stateFile, data); err == nil {
		s.written = data
	}
	return err
}

// write puts its temporary file among the blobs, where Save removes one that a crash left.
func (s *Store) write(name string, data []byte) error {
	scratch, path := filepath.Join(s.dir, blobDir), filepath.Join(s.dir, name)
	return cmp.Or(os.MkdirAll(scratch, 0o700), renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(scratch)), syncDir(filepath.Dir(path)))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

func (s *Store) list(dir string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, dir)) // the first write makes it
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (s *Store) remove(dir string, unused func(name string) bool) (err error) {
	for _, name := range s.list(dir) {
		if unused(name) {
			err = cmp.Or(err, os.Remove(filepath.Join(s.dir, dir, name)))
		}
	}
	return err
}
