package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// sealedExample signs the instruction that the manual shows, with a key that is the same in every process.
func sealedExample(tb testing.TB) (Trust, *Instruction, []byte) {
	page, err := os.ReadFile("../../docs/messages.md")
	must(tb, err)
	text := regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(page)[1]
	instruction, err := Trust{AllowUnsigned: true}.Open(bytes.Replace(text, []byte("base64..."), nil, 1), DefaultFleet)
	must(tb, err)
	seed, err := nkeys.EncodeSeed(nkeys.PrefixByteOperator, make([]byte, 32))
	must(tb, err)
	key, err := ParseKey(seed)
	must(tb, err)
	sealed, err := Seal(instruction, key)
	must(tb, err)
	return Trust{Keys: []string{key.Public}}, instruction, sealed
}

func TestAnInstructionIsForOneFleetAndOneFormat(t *testing.T) {
	trust, _, sealed := sealedExample(t)
	for _, test := range []struct {
		trust Trust
		data  string
		fleet string
		want  Code
	}{
		{trust, string(sealed), DefaultFleet, ""},
		{trust, string(sealed), "other", WrongFleet},
		{trust, strings.Replace(string(sealed), `"role":"leaf"`, `"role":"core"`, 1), DefaultFleet, Tampered},
		{trust, strings.Replace(string(sealed), `"version":1`, `"version":2`, 1), DefaultFleet, Malformed},
		{trust, string(sealed) + strings.Repeat(" ", MaxInstructionBytes), DefaultFleet, Oversized},
		{Trust{AllowUnsigned: true}, `{"version":1,"instruction":{"fleet":"coppice","only_on_sundays":true}}`, DefaultFleet, Malformed},
	} {
		_, err := test.trust.Open([]byte(test.data), test.fleet)
		if problem, _ := errors.AsType[Problem](err); problem.Code != test.want {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func FuzzOpenAcceptsOnlyWhatWasSigned(f *testing.F) {
	trust, signed, sealed := sealedExample(f)
	for i := 0; i < len(sealed); i += 29 {
		flipped := bytes.Clone(sealed)
		flipped[i] ^= 1
		f.Add(flipped)
		f.Add(sealed[:i])
	}
	f.Add(sealed)
	f.Add([]byte(string(sealed[:len(sealed)-1]) + `,"INSTRUCTION":{"fleet":"coppice"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := trust.Open(data, DefaultFleet)
		if _, isProblem := errors.AsType[Problem](err); err != nil && !isProblem || err == nil && !reflect.DeepEqual(got, signed) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func FuzzDecodeStatusAndReport(f *testing.F) {
	for _, seed := range []string{
		`{"version":1,"switch":"a.b","running":{"plan":{"f1":0.9},"step":{}},"budget":{"alpha":0.5},"packets":{"\u001b":1}}`,
		`{"version":1,"switch":"a","id":"1","kind":"window","payload":{"format":1}}`,
		`{"version":2,"switch":"a"}`, `{"version":1}`, `{"version":1,"switch":"a","budget":[]}`, `null`, strings.Repeat("[", 20_000),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		check := func(message any, version int, name string) {
			if _, err := json.Marshal(message); err != nil || version != Version || name == "" {
				t.Errorf("accepted %+v, %v", message, err)
			}
		}
		if status, err := DecodeStatus(data); err == nil {
			check(status, status.Version, status.Switch)
		}
		if report, err := DecodeReport(data); err == nil {
			check(report, report.Version, report.Switch)
		}
	})
}

func FuzzANameIsOneTokenOfASubject(f *testing.F) {
	for _, name := range []string{"leaf1.example.net", "*", "a.>", "=2E", "%41+", "a b\r\nPUB x 0", "\x1b[2J\"é"} {
		f.Add(name)
	}
	plain := regexp.MustCompile(`^[\w=-]*$`)
	f.Fuzz(func(t *testing.T, name string) {
		if token := Token(name); !plain.MatchString(token) || nameOf(token) != name {
			t.Errorf("%q is %q, and comes back as %q", name, token, nameOf(token))
		}
	})
}
