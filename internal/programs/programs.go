// Package programs builds the two programs, for tests and benchmarks that use them as a person would.
package programs

import (
	"fmt"
	"net"
	"os/exec"
	"testing"
)

// Build builds coppice, coppice-agent and any further packages into a temporary folder, and returns it.
func Build(tb testing.TB, more ...string) string {
	tb.Helper()
	dir := tb.TempDir()
	build := exec.Command("go", append([]string{"build", "-trimpath", "-o", dir, "coppice/cmd/coppice", "coppice/cmd/coppice-agent"}, more...)...)
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, output)
	}
	return dir
}

// FreePort returns a loopback port on which nothing listens.
func FreePort(tb testing.TB) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
