package traffic_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"coppice/traffic"
	"coppice/traffic/synthetic"
)

func TestUntidyFolderLosesAndRepeatsNothing(t *testing.T) {
	const packets = 500
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "moved")
	must(t, synthetic.Generate(synthetic.Options{Packets: packets}).WriteFolders(dir))
	must(t, os.Rename(filepath.Join(dir, "web"), elsewhere))
	must(t, os.Symlink(elsewhere, filepath.Join(dir, "web")))
	must(t, os.Symlink(dir, filepath.Join(dir, "loop")))
	must(t, os.MkdirAll(filepath.Join(dir, "voice", "monday"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "voice", "monday", "cut.pcap"), []byte(captureOf(t, nil)[:10]), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("taken in May"), 0o644))

	d, err := traffic.Read(traffic.Input{Paths: []string{dir, filepath.Join(dir, "video")}, Labels: []string{traffic.ByFolder}}, traffic.Selection{})
	if must(t, err); d.Len() != packets || !slices.Contains(d.Tasks[0].Classes, "web") {
		t.Errorf("%d rows of %v", d.Len(), d.Tasks)
	}
	for _, want := range []string{"notes.txt", "video is among the inputs twice", "cut off in its header", `cut.pcap is "monday"`} {
		if !strings.Contains(strings.Join(d.Notes, "\n"), want) {
			t.Errorf("%q lacks %q", d.Notes, want)
		}
	}
}

func TestPipeIsRefusedByName(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o644))
	if _, err := traffic.Read(traffic.Input{Paths: []string{pipe}}, traffic.Selection{}); err == nil || !strings.Contains(err.Error(), "is a pipe") {
		t.Errorf("got %v", err)
	}
}
