// Package scikittest runs scripts that need scikit-learn, for tests and benchmarks.
package scikittest

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// Run runs Python with scikit-learn and returns its output. The interpreter is
// $COPPICE_PYTHON, or else the first usual one that has the library. With none, it skips the test, or fails it in CI.
func Run(tb testing.TB, args ...string) []byte {
	tb.Helper()
	candidates := []string{"python3", "/usr/bin/python3"}
	if python := os.Getenv("COPPICE_PYTHON"); python != "" {
		candidates = []string{python}
	}
	for _, python := range candidates {
		if exec.Command(python, "-c", "import importlib.util as u; exit(not u.find_spec('sklearn'))").Run() != nil {
			continue
		}
		var log bytes.Buffer
		command := exec.CommandContext(tb.Context(), python, append([]string{"-B"}, args...)...)
		command.Stderr = &log
		output, err := command.Output()
		if err != nil {
			tb.Fatalf("%s: %v\n%s", python, err, &log)
		}
		return output
	}
	if os.Getenv("CI") != "" {
		tb.Fatal("scikit-learn is missing")
	}
	tb.Skip("needs Python with scikit-learn")
	return nil
}
