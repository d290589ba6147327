package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"coppice/internal/programs"
)

// runPage runs a page's shell blocks, after a prelude and with pairs of replacements, and returns their folder.
func runPage(t *testing.T, name, prelude string, replacements ...string) (home string) {
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	script := "set -ex\n" + prelude
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script += string(block[1])
	}
	script = strings.NewReplacer(replacements...).Replace(script)
	bin, home := programs.Build(t, "github.com/nats-io/nats-server/v2"), t.TempDir()
	// The usual ports may have a developer's own servers behind them.
	script = strings.NewReplacer("4222", programs.FreePort(t), "9559", programs.FreePort(t)).Replace(script)
	log, err := os.Create(filepath.Join(home, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", `trap 'kill $(jobs -p); wait' EXIT`+"\n"+script)
	shell.Dir, shell.Stdout, shell.Stderr = home, log, log
	shell.Env = []string{"HOME=" + home, "PATH=" + bin + ":" + os.Getenv("PATH")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	err = shell.Run()
	output, _ := os.ReadFile(log.Name())
	if t.Log(string(output)); err != nil {
		t.Fatal(err)
	}
	return home
}

func TestGettingStartedRunsAsWritten(t *testing.T) {
	home := runPage(t, "getting-started.md", "")
	if classes, _ := os.ReadFile(filepath.Join(home, "classes.csv")); !strings.Contains(string(classes), ",attack\n") {
		t.Errorf("replay found no attack: %.200s", classes)
	}
}
