package agentcli

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"coppice/model/treetest"
	"coppice/simulator/server"
	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCommandLines(t *testing.T) {
	t.Chdir(t.TempDir())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	device := server.New(server.Options{})
	go device.Serve(listener) //nolint:errcheck // it returns nil at Close
	defer device.Close()
	must(t, treetest.Grow(1, treetest.Spec{Leaves: 9}).Save("tree.json"))
	must(t, os.WriteFile("agent.toml", []byte("state_dir = 'state'\ndevice.address = '"+listener.Addr().String()+"'\nbudget.stages = 7"), 0o600))
	must(t, os.WriteFile("typo.toml", []byte("nmae = 'a'"), 0o600))
	key, _, err := fleet.NewKey()
	must(t, err)
	nats := " --nats " + natstest.New(t).URL()

	const check = "check -c agent.toml --model tree.json"
	for _, test := range []struct {
		line string
		exit int
		want string
	}{
		{"run --help", 0, "Examples:"},
		{"walk", 2, "--help"},
		{"run -c typo.toml", 2, `unknown key "nmae"`},
		{"run -c agent.toml", 2, "no source of models"},
		{"run -c agent.toml --model tree.json --stages 0", 2, "at least 1"},
		{check, 0, "stages 7 (configuration)"},
		{check + " --stages 5 --json", 0, `"detail":"tofino1 (default), stages 5`},
		{check + " --rules 99", 0, "rules 99 ("},
		{check + " --status-file missing/status.json", 0, "cannot be written now"},
		{check, 0, "forwards nothing"},
		{check + " --stages 13", 1, "FAIL  budget"},
		{check + " --budget-file typo.toml", 1, "to do: mend the budget file"},
		{check + " --model agent.toml", 1, "FAIL  model"},
		{check + nats, 1, "no key is trusted"},
		{check + nats + " --trust " + key.Public, 1, "coppice setup"},
	} {
		var output strings.Builder
		if exit := Main(strings.Fields(test.line), &output, &output); exit != test.exit || !strings.Contains(output.String(), test.want) {
			t.Errorf("%s: exit %d, want %d and %q in:\n%s", test.line, exit, test.exit, test.want, &output)
		}
	}
	device.PoseAsForeign()
	var output strings.Builder
	if exit := Main(strings.Fields(check), &output, &output); exit != 1 || !strings.Contains(output.String(), "replace_foreign") {
		t.Errorf("exit %d:\n%s", exit, &output)
	}
	if left, _ := filepath.Glob("state*"); left != nil || device.Writes() > 0 {
		t.Errorf("the checks left %q and %d writes", left, device.Writes())
	}
}

func TestAHeadlineIsOneLine(t *testing.T) {
	for _, status := range []fleet.Status{
		{Running: &fleet.Running{ModelName: "a\nSTOPPING=1"}},
		{Problems: []fleet.Problem{{Message: "a\nSTOPPING=1"}}},
	} {
		if line := headline(status); strings.Contains(line, "\n") || !strings.Contains(line, "STOPPING") {
			t.Errorf("got %q", line)
		}
	}
}

func TestShellCompletion(t *testing.T) {
	var script, completed strings.Builder
	Main([]string{"completion", "bash"}, &script, &script)
	t.Setenv("COMP_LINE", "coppice-agent check --conf")
	Main([]string{"coppice-agent"}, &completed, &completed)
	if !strings.HasSuffix(script.String(), "-C coppice-agent coppice-agent\n") || completed.String() != "--config\n" {
		t.Errorf("the script is %q, and completes to %q", &script, &completed)
	}
}
