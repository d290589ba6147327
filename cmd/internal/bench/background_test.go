package bench

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"
)

// background runs a command until the benchmark ends.
func background(b *testing.B, line []string) *os.Process { return start(b, prepare(b, line)) }

func prepare(b *testing.B, line []string) *exec.Cmd {
	command := exec.CommandContext(b.Context(), line[0], line[1:]...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command
}

func start(b *testing.B, command *exec.Cmd) *os.Process {
	must(b, command.Start())
	b.Cleanup(func() { _ = command.Wait() })
	return command.Process
}

// reportPeak reports the most memory that a running process has had.
func reportPeak(b *testing.B, process *os.Process) {
	account, err := os.ReadFile("/proc/" + strconv.Itoa(process.Pid) + "/status")
	must(b, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(account)[1]), 64)
	must(b, err)
	b.ReportMetric(kilobytes/1024, "peak-MB")
}
