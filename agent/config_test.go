package agent

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func loadText(t *testing.T, dir, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(dir, "agent.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := LoadConfig(path)
	if err == nil {
		err = config.Validate()
	}
	return config, err
}

func TestTheSampleConfigurationWorksWithAllItsLinesOnAndAsWindowsSavesIt(t *testing.T) {
	sample, err := os.ReadFile("../systemd/agent.toml")
	if err != nil {
		t.Fatal(err)
	}
	text, dir := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(string(sample), "$1"), t.TempDir()
	want, err := loadText(t, dir, text)
	if err != nil || want.Host.PortMap[1] != 0 || want.Host.PortMap[0] != 1 || want.NATS.CA == "" || want.reloadMode() != InWindow {
		t.Fatalf("got %+v, %v", want, err)
	}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, saved := range []string{"\ufeff" + crlf, utf16} {
		if got, err := loadText(t, dir, saved); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if budget, err := readBudget("../systemd/budget.toml"); err != nil || budget.Rounds != 1 {
		t.Errorf("the sample budget: %+v, %v", budget, err)
	}
}

func TestPathsStartAtTheConfigurationFile(t *testing.T) {
	dir := t.TempDir()
	config, err := loadText(t, dir, "model.file = 'tree.json'\ncompiler.path = 'p4c'")
	if err != nil || config.Model.File != filepath.Join(dir, "tree.json") || config.Compiler.Path != "p4c" {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestAMistakeInTheConfigurationIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"nats.ur1 = 'x'":                                `unknown key "nats.ur1"`,
		"budget.stages = 'five'":                        "line 2",
		"budget.rules = 0":                              "budget.rules is 0",
		"budget.alpha = nan":                            "alpha",
		"device.poll = 5":                               "needs a unit",
		"device.kind = 'tofino'":                        "device.kind",
		"trust.keys = ['SOAB']":                         "trust.keys",
		"reload.when = 'window'":                        "set reload.window",
		"reload.window = 'Sonntag 2:00-4:00'":           "is not like",
		"host.port_map = { a = 1 }":                     "port numbers",
		"host.port_map = { 1 = 600 }":                   "port 600",
		"host.exempt = ['10.0.0.1']":                    "10.0.0.1",
		"host = { guest = true, port_map = { 0 = 1 } }": "built-in host",
		"model.policies = { a = 'drop' }":               "model.file",
	} {
		if _, err := loadText(t, t.TempDir(), "nats.url = 'nats://127.0.0.1'\n"+line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestWindowsOpenAndClose(t *testing.T) {
	sunday := time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		text         string
		open, closed []float64 // hours from Sunday's start
	}{
		{"02:00-04:00", []float64{2, 3.99, 26}, []float64{1.99, 4}},
		{"sat, Sunday 23:00 - 1:00", []float64{0.5, 23, 24.5}, []float64{1, 47.5, -23.5}},
		{"Sun 00:00-24:00", []float64{0, 23.99}, []float64{-0.01, 24}},
	} {
		var window Window
		if err := window.UnmarshalText([]byte(test.text)); err != nil {
			t.Fatal(err)
		}
		for want, hours := range map[bool][]float64{true: test.open, false: test.closed} {
			for _, hour := range hours {
				if window.Contains(sunday.Add(time.Duration(hour*float64(time.Hour)))) != want {
					t.Errorf("%q at hour %g: want open = %v", test.text, hour, want)
				}
			}
		}
	}
}
