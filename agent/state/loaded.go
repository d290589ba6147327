package state

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// Loaded reports whether this agent loaded the program with that hash.
func (s *Store) Loaded(hash string) bool { return slices.Contains(s.loaded, hash) }

// SetLoaded names the programs that the device may have from this agent: during a load, the old and the new.
func (s *Store) SetLoaded(hashes ...string) { s.loaded = hashes }

// writeLoaded keeps each hash as the name of an empty file, which needs no
// room on a full disk and outlives damage to the state file.
func (s *Store) writeLoaded() error {
	dir, present := filepath.Join(s.dir, loadedDir), s.list(loadedDir)
	for _, hash := range s.loaded {
		if slices.Contains(present, hash) {
			continue
		}
		if err := cmp.Or(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, hash), nil, 0o600), syncDir(dir)); err != nil {
			return err
		}
	}
	return s.remove(loadedDir, func(hash string) bool { return !s.Loaded(hash) })
}
