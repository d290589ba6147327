package filewatch

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestEachWayOfSavingIsSeen(t *testing.T) {
	ways := map[string]func(t *testing.T, path string){
		"in place": func(t *testing.T, path string) { write(t, path, "new") },
		"renamed over": func(t *testing.T, path string) {
			write(t, path+".tmp", "new")
			must(t, os.Rename(path+".tmp", path))
		},
		"renamed away first": func(t *testing.T, path string) {
			must(t, os.Rename(path, path+"~"))
			write(t, path, "new")
		},
	}
	for name, save := range ways {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "budget.toml")
			write(t, path, "old")
			seen := make(chan string, 8)
			Watch(t.Context(), path, func() {
				text, _ := os.ReadFile(path)
				seen <- string(text)
			})
			save(t, path)
			select {
			case text := <-seen:
				if text != "new" {
					t.Errorf("saw %q", text)
				}
			case <-time.After(time.Minute):
				t.Fatal("the save was not seen")
			}
		})
	}
}

func TestHalfWrittenAndUnannouncedChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "budget.toml")
	synctest.Test(t, func(t *testing.T) {
		saves, events := make(chan struct{}, 8), make(chan event)
		w := newWatcher(path, func() { saves <- struct{}{} })
		go w.run(t.Context(), func(wait time.Duration) event {
			select {
			case e := <-events:
				return e
			case <-time.After(wait):
			case <-t.Context().Done():
			}
			return quiet
		})
		expect := func(want int, when string) {
			time.Sleep(time.Minute)
			if len(saves) != want {
				t.Fatalf("%d saves %s, want %d", len(saves), when, want)
			}
			if whole := w.AsSaved(func() {}); whole != (want > 0) {
				t.Fatalf("%s, the file is as saved: %v", when, whole)
			}
		}
		write(t, path, "rules = 1")
		events <- writing
		expect(0, "while the writer holds the file")
		write(t, path, "rules = 1000")
		events <- finished
		expect(1, "after the close")
		write(t, path, "rules = 20000")
		expect(2, "after a change with no event")
		if w.AsSaved(func() { write(t, path, "rules = 3"); time.Sleep(time.Minute) }) {
			t.Error("a read that a whole save overtook counts")
		}
		expect(4, "after a dropped read")
	})
}
