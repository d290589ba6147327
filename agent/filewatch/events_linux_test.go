package filewatch

import (
	"os"
	"path/filepath"
	"testing"
)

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
