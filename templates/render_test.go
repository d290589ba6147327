package templates_test

import (
	"errors"
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"coppice/compiler/program"
	"coppice/compiler/program/programtest"
	"coppice/model"
	"coppice/resources"
	"coppice/templates"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// The annotation is compressed, so its text may change with the Go release.
var annotation = regexp.MustCompile(program.P4Annotation + `\(".*"\)`)

func TestGolden(t *testing.T) {
	for _, test := range []struct {
		program string
		arch    templates.Arch
		guest   bool
	}{
		{"recirculate", templates.TNA, false},
		{"resubmit", templates.T2NA, false},
		{"recirculate", templates.V1Model, false},
		{"arithmetic", templates.TNA, true},
		{"arithmetic", templates.V1Model, true},
		{"stateful", templates.TNA, true},
		{"stateful", templates.V1Model, true},
	} {
		p, path := programtest.All()[test.program], "testdata/"+test.program+"_"+string(test.arch)+".p4"
		if !test.guest {
			programtest.WithPortMap(p)
		}
		text, err := templates.Render(p, test.arch, templates.Options{Guest: test.guest})
		if err != nil {
			t.Fatal(err)
		}
		if carried, err := program.FromAnnotation(string(annotation.Find(text))); err != nil || carried.Hash() != p.Hash() {
			t.Errorf("%s does not carry its program: %v", path, err)
		}
		text = annotation.ReplaceAll(text, []byte(program.P4Annotation+`("...")`))
		if *update {
			if err := os.WriteFile(path, text, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if diff := cmp.Diff(string(want), string(text)); err != nil || diff != "" {
			t.Errorf("%s (rewrite with -update): %v\n%s", path, err, diff)
		}
	}
}

func TestRenderRefuses(t *testing.T) {
	queued := programtest.Chain(1, 1, false)
	queued.Fields = append(queued.Fields, program.Field{Name: "depth", Bits: 16, Source: model.QueueDepth})
	if _, err := templates.Render(queued, templates.TNA, templates.Options{}); err == nil || !strings.Contains(err.Error(), "queue_depth") {
		t.Errorf("a source that the built-in host lacks: got %v", err)
	}
	if _, err := templates.Render(programtest.WithPortMap(queued), templates.TNA, templates.Options{Guest: true}); err == nil {
		t.Error("a guest was rendered without its port map")
	}
	_, err := templates.Render(programtest.Chain(13, 1, false), templates.TNA, templates.Options{})
	if _, short := errors.AsType[*resources.FitError](err); !short {
		t.Errorf("13 stages: got %v", err)
	}
}

func TestSlicesOfOneFieldHaveNoNamesOnTofino(t *testing.T) {
	p := programtest.All()["resubmit"]
	p.Fields = append(p.Fields, program.Field{Name: "tcp_rst", Bits: 1, Source: model.TCPRst})
	p.Tables[0].Keys = append(p.Tables[0].Keys, program.Key{Field: program.Whole("tcp_rst"), Kind: program.Ternary})
	text, err := templates.Render(p, templates.TNA, templates.Options{Guest: true})
	for _, want := range []string{"tcp_flags[1:1] : ternary;", "tcp_flags[2:2] : ternary;", `tcp_flags[1:1] : ternary @name("tcp_syn");`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("no key is %s: %v", want, err)
		}
	}
}

func TestHooks(t *testing.T) {
	host := "\ufeff#define COPPICE_HOOK_RESUBMIT\r\n// #define COPPICE_HOOK_SHIMS\n/*\n#define COPPICE_HOOK_RECIRCULATE\n*/\n  # define COPPICE_HOOK_DIGEST 1\n"
	hooks, err := templates.HooksOf([]byte(host))
	if err != nil || !slices.Equal(hooks, []templates.Hook{templates.Resubmit, templates.Digest}) {
		t.Fatalf("got %v, %v", hooks, err)
	}
	for name, allowed := range map[string]bool{"plain": true, "resubmit": true, "stateful": true, "recirculate": false, "arithmetic": false} {
		p := programtest.All()[name]
		layout, err := resources.Lay(p, resources.Budget{})
		if err != nil {
			t.Fatal(err)
		}
		if err := templates.CheckHooks(p, layout, hooks); (err == nil) != allowed {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := templates.HooksOf([]byte("#define COPPICE_HOOK_DIGESTS")); err == nil {
		t.Error("a misspelt hook passed")
	}
}

// FuzzRender holds Validate to its promise: what it passes can be laid out and rendered.
func FuzzRender(f *testing.F) {
	for _, p := range programtest.All() {
		data, err := p.Marshal()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := program.Unmarshal(data)
		if err != nil {
			return
		}
		for _, arch := range []templates.Arch{templates.TNA, templates.V1Model} {
			if text, err := templates.Render(p, arch, templates.Options{}); err == nil && strings.Count(string(text), "{") != strings.Count(string(text), "}") {
				t.Errorf("unbalanced P4:\n%s", text)
			}
		}
	})
}

func BenchmarkRender(b *testing.B) {
	p := programtest.WithPortMap(programtest.Chain(12, 1, false))
	for b.Loop() {
		if _, err := templates.Render(p, templates.TNA, templates.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
