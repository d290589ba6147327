package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"coppice/transport/fleet"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// saved returns a directory with a model, at generation 7, and a loaded program.
func saved(t *testing.T) (dir string, model fleet.Blob) {
	dir = filepath.Join(t.TempDir(), "state")
	s, err := Open(dir)
	must(t, err)
	defer s.Close()
	s.Good.Assignment.Model = s.Put([]byte("an earlier model"))
	must(t, s.Save())
	model = s.Put([]byte("model"))
	s.Desired.Generation, s.Good.Assignment.Model = 7, model
	s.SetLoaded("abc")
	must(t, s.Save())
	return dir, model
}

func TestStateComesBackAndUnusedBlobsGo(t *testing.T) {
	dir, model := saved(t)
	s, err := Open(dir)
	must(t, err)
	defer s.Close()
	if data, _ := s.Get(model); string(data) != "model" || s.Desired.Generation != 7 || !s.Loaded("abc") || len(s.list(blobDir)) != 1 {
		t.Errorf("got %+v with %v", s.State, s.list(blobDir))
	}
	if _, err := Open(dir); !errors.Is(err, ErrInUse) {
		t.Errorf("a second agent got %v", err)
	}
	must(t, os.WriteFile(filepath.Join(dir, blobDir, model.Digest), []byte("modem"), 0o600))
	if _, held := s.Get(model); held {
		t.Error("a damaged blob was returned")
	}
}

func TestDamageIsNoticedAndTheLoadedProgramIsStillKnown(t *testing.T) {
	for name, damage := range map[string]func(string) string{
		"emptied":       func(string) string { return "" },
		"cut off":       func(text string) string { return text[:len(text)/2] },
		"other digit":   func(text string) string { return strings.Replace(text, `"generation":7`, `"generation":1`, 1) },
		"other version": func(text string) string { return strings.Replace(text, `"version":1`, `"version":3`, 1) },
	} {
		dir, _ := saved(t)
		text, err := os.ReadFile(filepath.Join(dir, stateFile))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, stateFile), []byte(damage(string(text))), 0o600))
		s, err := Open(dir)
		if !errors.Is(err, ErrDamaged) || s.Desired.Generation != 0 || !s.Loaded("abc") {
			t.Fatalf("%s: got %v", name, err)
		}
		s.Close()
	}
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, stateFile), fmt.Appendf(nil, `{"version":2,"sha256":%q,"state":{}}`, checksum(2, []byte("{}"))), 0o600))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

func TestWhatCouldNotBeSavedIsSavedLater(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir)
	must(t, err)
	defer s.Close()
	obstacle := filepath.Join(dir, blobDir)
	must(t, os.WriteFile(obstacle, nil, 0o600))
	model := s.Put([]byte("model"))
	err = s.Save(model)
	if _, held := s.Get(model); err == nil || !held {
		t.Fatalf("held: %v, error: %v", held, err)
	}
	must(t, os.Remove(obstacle))
	must(t, s.Save(model))
	_, err = os.Stat(filepath.Join(dir, blobDir, model.Digest))
	must(t, err)
}

func TestTheLockEndsAtCloseThoughAChildHasItsDescriptor(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir)
	must(t, err)
	inherited, err := syscall.Dup(int(s.lock.Fd()))
	must(t, err)
	s.Close()
	s, err = Open(dir)
	must(t, errors.Join(err, syscall.Close(inherited)))
	s.Close()
}
