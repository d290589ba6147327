package cli

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

const exitFailure, exitMisuse = 1, 2

var (
	commandLine = regexp.MustCompile(`(?m)^\s*(?:sudo )?coppice ((?:.*\\\n)*.*)$`)
	shellWord   = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"\\])+`)
	fencedBlock = regexp.MustCompile("(?s)```.*?```")
)

// checkCommandLines parses each coppice command in a text, and returns how many there are.
func checkCommandLines(t *testing.T, where, text string) (count int) {
	for _, line := range commandLine.FindAllStringSubmatch(text, -1) {
		var args []string
		for _, word := range shellWord.FindAllString(line[1], -1) {
			if strings.ContainsAny(word[:1], "#|>&;") {
				break
			}
			args = append(args, strings.NewReplacer(`"`, "", "'", "").Replace(word))
		}
		answered := false
		parser := kong.Must(&commands{}, kong.Writers(io.Discard, io.Discard), kong.Bind(console{out: io.Discard}), kong.Exit(func(int) { answered = true }))
		if _, err := parser.Parse(args); err != nil && !answered && !strings.Contains(err.Error(), "no such file") {
			t.Errorf("%s: coppice %s: %v", where, line[1], err)
		}
		count++
	}
	return count
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, command := range kong.Must(&commands{}).Model.Leaves(true) {
		if _, examples, _ := strings.Cut(command.Detail, "Example"); checkCommandLines(t, command.Path(), examples) == 0 {
			t.Errorf("%s has no example", command.Path())
		}
	}
}

func TestManualsCommandsParseAndItsLinksLead(t *testing.T) {
	pages, _ := filepath.Glob("../../../docs/*.md")
	count := 0
	for _, page := range append(pages, "../../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		count += checkCommandLines(t, page, strings.Join(fencedBlock.FindAllString(string(text), -1), "\n"))
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
	if count == 0 {
		t.Error("the manual has no commands")
	}
}

func TestShellCompletion(t *testing.T) {
	for line, want := range map[string]string{"coppice rollb": "rollback\n", "coppice plan m.json --chip bm": "bmv2\n"} {
		t.Setenv("COMP_LINE", line)
		var out bytes.Buffer
		if code := Main([]string{"coppice"}, nil, &out, &out); code != 0 || out.String() != want {
			t.Errorf("%q completes to %q, exit %d; want %q", line, &out, code, want)
		}
	}
}

func TestManualNamesOnlyTestsThatExist(t *testing.T) {
	var manual, tests []byte
	err := filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		into := &tests
		if strings.HasSuffix(path, ".md") {
			into = &manual
		} else if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		*into = append(*into, text...)
		return err
	})
	named := regexp.MustCompile(`\b(Test|Benchmark)[A-Z]\w+`).FindAllString(string(manual), -1)
	if err != nil || len(named) == 0 {
		t.Fatalf("found %d names: %v", len(named), err)
	}
	for _, name := range named {
		if !bytes.Contains(tests, []byte("func "+name+"(")) {
			t.Errorf("there is no %s", name)
		}
	}
}
