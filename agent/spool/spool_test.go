package spool

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func fill(t *testing.T, s *Spool, messages string) {
	t.Helper()
	for text := range strings.FieldsSeq(messages) {
		s.Add([]byte(text))
	}
	if err := s.Save(); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, s *Spool, want string, wantDropped uint64) {
	t.Helper()
	var got []string
	err := s.Drain(func(data []byte) error { got = append(got, string(data)); return nil })
	if waiting, dropped := s.Counts(); err != nil || strings.Join(got, " ") != want || waiting != 0 || dropped != wantDropped {
		t.Errorf("sent %q with %d waiting, %d dropped, error %v; want %q, %d dropped", got, waiting, dropped, err, want, wantDropped)
	}
}

func TestMessagesOutliveARestartAndGoOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "spool")
	s := Open(dir, 3*block)
	fill(t, s, "a b c")
	away := errors.New("away")
	if err := s.Drain(func([]byte) error { return away }); err != away {
		t.Fatalf("got %v", err)
	}
	fill(t, Open(dir, 3*block), "d e")
	expect(t, Open(dir, 3*block), "c d e", 2)
	expect(t, Open(dir, 3*block), "", 2)
}

func TestADamagedMessageIsCountedAsDropped(t *testing.T) {
	s := Open(t.TempDir(), 9*block)
	fill(t, s, "a b c")
	if err := os.WriteFile(s.path(s.queue[1]), []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, s, "a c", 1)
}

func TestMessagesStayInMemoryWhenTheDiskFails(t *testing.T) {
	s := Open(filepath.Join(os.DevNull, "spool"), 9*block)
	s.Add([]byte("a"))
	if s.Save() == nil {
		t.Error("saved where no directory can be")
	}
	expect(t, s, "a", 0)
}
