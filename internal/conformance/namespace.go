//go:build conformance

package conformance

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

// inside is set in the copy of the test binary that runs in the namespace.
const inside = "COPPICE_CONFORMANCE_NAMESPACE"

// Main is a TestMain. It runs the tests again in a network namespace of their
// own, since the real switches listen on every address.
func Main(m *testing.M) {
	prepare := reenter
	if os.Getenv(inside) != "" {
		prepare = func() error {
			// Without IPv6, the kernel sends nothing of its own on a new interface.
			quiet := os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0)
			if err := errors.Join(quiet, netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}})); err != nil {
				return err
			}
			os.Exit(m.Run())
			return nil
		}
	}
	err := prepare()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "making a network namespace:", err)
		os.Exit(1)
	}
}

func reenter() error {
	runtime.LockOSThread() // the child is killed when this thread ends
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), inside+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		again.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return again.Run()
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start runs a program until the test ends, or stop is called. If the test fails, it shows the end of the program's output.
func Start(t testing.TB, name string, args ...string) (stop func()) {
	t.Helper()
	if os.Getenv(inside) == "" {
		t.Fatal("the package's TestMain must call conformance.Main")
	}
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "output"))
	Must(t, err)
	command := exec.Command(name, args...)
	command.Dir, command.Stdout, command.Stderr = dir, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	Must(t, errors.Join(command.Start(), log.Close()))
	stop = func() {
		if command.ProcessState == nil {
			_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
			_ = command.Wait()
		}
	}
	t.Cleanup(func() {
		if stop(); t.Failed() {
			output, _ := os.ReadFile(log.Name())
			lines := slices.Compact(strings.Split(strings.TrimSpace(string(output)), "\n"))
			t.Logf("%s ended with:\n%s", name, strings.Join(lines[max(0, len(lines)-20):], "\n"))
		}
	})
	return stop
}

// FreePort returns a TCP port that nothing in the namespace listens on.
func FreePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, listener.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
