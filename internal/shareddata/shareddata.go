// Package shareddata finds the public data sets for tests and benchmarks. They
// lie beside the checkout, in ../shared/data, since their licences keep them out of it.
package shareddata

import (
	"os"
	"path/filepath"
	"testing"
)

// DryadTree is the tree that the Dryad authors published.
const DryadTree = "trees/dryad-unsw-nb15.json"

// Path returns the path of a data file. If the file is missing it skips the test, or fails it in CI.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for dir != filepath.Dir(dir) && !exists(filepath.Join(dir, "go.mod")) {
		dir = filepath.Dir(dir)
	}
	path := filepath.Join(dir, "..", "shared", "data", name)
	if !exists(path) {
		if os.Getenv("CI") != "" {
			tb.Fatalf("%s is missing", path)
		}
		tb.Skipf("needs the public data set %s", path)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
