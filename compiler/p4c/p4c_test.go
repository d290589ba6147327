package p4c_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"coppice/compiler/p4c"
	"coppice/compiler/program/programtest"
	"coppice/resources"
)

// copying stands in for the BMv2 driver: each output is the source, with the operator's host if there is one.
const copying = `cat *.p4 host/*.p4 2>/dev/null | tee out/program.p4i out/p4info.bin > out/program.json`

// fake returns a compiler that runs a shell script, and whose version is in the file that it also returns.
func fake(t *testing.T, script string) (compiler *p4c.Compiler, versionFile string) {
	dir := t.TempDir()
	compiler = &p4c.Compiler{Path: filepath.Join(dir, "p4c"), Cache: &p4c.Cache{Dir: filepath.Join(dir, "cache")}}
	write(t, compiler.Path, "#!/bin/sh\n[ $1 = --version ] && exec cat \"$0.version\"\n"+script+"\n")
	write(t, compiler.Path+".version", "1")
	return compiler, compiler.Path + ".version"
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func job(tables int) p4c.Job {
	return p4c.Job{Program: programtest.Chain(tables, 1, false), Chip: resources.BMv2}
}

func build(t *testing.T, compiler *p4c.Compiler, job p4c.Job, wantCached bool) {
	t.Helper()
	result, err := compiler.Build(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	if result.Cached != wantCached || !bytes.Contains(result.Pipeline.Files[p4c.BMv2File], []byte("control Coppice(")) {
		t.Fatalf("cached is %v, with %d files", result.Cached, len(result.Pipeline.Files))
	}
}

func entries(t *testing.T, compiler *p4c.Compiler) []string {
	paths, err := filepath.Glob(filepath.Join(compiler.Cache.Dir, "*"))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestCacheIsKeyedByContentAndVersion(t *testing.T) {
	compiler, version := fake(t, copying)
	build(t, compiler, job(1), false)
	build(t, compiler, job(1), true)
	build(t, compiler, job(2), false)
	write(t, version, "2")
	build(t, compiler, job(1), false)

	guest := job(1)
	guest.Host = filepath.Join(t.TempDir(), "Bob's router.p4")
	write(t, guest.Host, "// one")
	build(t, compiler, guest, false)
	build(t, compiler, guest, true)
	write(t, guest.Host, "// two")
	build(t, compiler, guest, false)
}

func TestCacheSurvivesDamageAndKeepsItsLimit(t *testing.T) {
	compiler, _ := fake(t, copying)
	build(t, compiler, job(1), false)
	first := entries(t, compiler)[0]
	write(t, first, "damaged")
	build(t, compiler, job(1), false)

	info, err := os.Stat(first)
	if err != nil {
		t.Fatal(err)
	}
	compiler.Cache.MaxBytes = info.Size() * 3 / 2
	if err := os.Chtimes(first, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	build(t, compiler, job(2), false)
	if left := entries(t, compiler); len(left) != 1 || left[0] == first {
		t.Errorf("the cache holds %v", left)
	}
}

func TestRefusalIsShortWithTheWholeLog(t *testing.T) {
	compiler, _ := fake(t, `echo "warning: unused"; echo "x.p4(3): error: no room" >&2; echo "1 error"; exit 2`)
	_, err := compiler.Build(t.Context(), job(1))
	refusal, refused := errors.AsType[*p4c.Error](err)
	if !refused || refusal.Summary != "x.p4(3): error: no room" || !strings.HasPrefix(refusal.Log, "warning") {
		t.Errorf("got %#v", err)
	}
}

func TestOutputsMustHoldTheClassifier(t *testing.T) {
	for want, script := range map[string]string{
		"wrote no p4info.bin":          "true",
		"does not hold the classifier": "echo other | tee out/p4info.bin > out/program.json",
	} {
		compiler, _ := fake(t, script)
		if _, err := compiler.Build(t.Context(), job(1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTimeLimit(t *testing.T) {
	compiler, _ := fake(t, "sleep 600 & wait")
	compiler.Timeout, compiler.LowPriority = 100*time.Millisecond, true
	if _, err := compiler.Build(t.Context(), job(1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestMissingCompiler(t *testing.T) {
	compiler := p4c.Compiler{Path: filepath.Join(t.TempDir(), "p4c")}
	if _, err := compiler.Build(t.Context(), job(1)); !errors.Is(err, p4c.ErrNoCompiler) {
		t.Errorf("got %v", err)
	}
}
