package filewatch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestALinkIsFollowedWhenItIsTurned(t *testing.T) {
	link, first, second := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "b"), filepath.Join(t.TempDir(), "b")
	write(t, first, "rules = 1")
	write(t, second, "rules = 2")
	must(t, os.Symlink(first, link))
	next := kernelEvents(t.Context(), link)
	must(t, errors.Join(os.Remove(link), os.Symlink(second, link)))
	got := []event{next(0)}
	for _, path := range []string{first, second} {
		write(t, path, "rules = 3")
		got = append(got, next(0))
	}
	must(t, os.Remove(second))
	got = append(got, next(0), next(0))
	write(t, second, "rules = 4")
	if got = append(got, next(0)); !slices.Equal(got, []event{moved, quiet, finished, finished, quiet, finished}) {
		t.Errorf("got the events %v", got)
	}
}

func TestAWriteIsReportedThoughTheWaitIsOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "budget.toml")
	next := kernelEvents(t.Context(), path)
	file, err := os.Create(path)
	must(t, err)
	_, err = file.WriteString("rules = 9")
	must(t, err)
	write(t, path+".other", "rules = 1")
	if first, second := next(0), next(0); first != writing || second != quiet {
		t.Errorf("got the events %d and %d", first, second)
	}
	must(t, file.Close())
}
