package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice/cmd/internal/cli"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/search/placement"
)

// placeableNetwork has three layers. With a width of 4, one takes 7 or 8 stages of a Tofino 1, and two take 11.
func placeableNetwork(seed uint64, width int) *model.Model {
	return networktest.Draw(seed, networktest.Spec{Features: treetest.Carried(16, 16, 16, 16), Hidden: []int{width, width}, Heads: []int{2, 3}})
}

func saved(t *testing.T, m *model.Model) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.json")
	if err := m.Save(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPlaceWithoutHiGHSSaysThatItIsAHeuristic(t *testing.T) {
	t.Setenv("PATH", "")
	dir, m := t.TempDir(), saved(t, placeableNetwork(1, 4))
	tree := scratchFile(t, "tree.csv", succeed(t, "topology", "tree", "--depth", "4", "--stages", "9"))
	if text := succeed(t, "place", m, tree, "--shares", dir, "--dot", filepath.Join(dir, "p.dot")); !strings.Contains(text, "This is a heuristic's answer") {
		t.Error(text)
	}
	var placed placement.Placement
	if err := json.Unmarshal([]byte(succeed(t, "place", m, tree, "--json")), &placed); err != nil {
		t.Fatal(err)
	}
	if placed.Method != placement.Heuristic || placed.Optimal || !slices.Equal(placed.Copies, []int{4, 2, 1}) || !slices.Equal(placed.Greedy.Copies, []int{8, 4, 2}) {
		t.Errorf("got %+v", placed)
	}
	succeed(t, "plan", filepath.Join(dir, "share-1.json"), "--stages", "9")
	if dot, err := os.ReadFile(filepath.Join(dir, "p.dot")); err != nil || bytes.Count(dot, []byte("->")) != 14 {
		t.Errorf("the picture is %s, %v", dot, err)
	}
}

func TestPlaceNamesARowThatIsNoSwitch(t *testing.T) {
	table := scratchFile(t, "t.csv", "switch,role,neighbour\na,ingress,b\nb,,c\nc,egress,\nTotal,,\n")
	var log bytes.Buffer
	if code := cli.Main([]string{"place", saved(t, placeableNetwork(1, 4)), table}, nil, &log, &log); code != 0 || !strings.Contains(log.String(), `["Total"] have neither`) {
		t.Error(code, &log)
	}
}

func TestPlaceRefusals(t *testing.T) {
	t.Setenv("PATH", "")
	m, short := saved(t, placeableNetwork(1, 4)), scratchFile(t, "t.csv", "switch,role,stages,neighbour\na,ingress,9,b\nb,egress,9,\n")
	for _, c := range []struct {
		code int
		want string
		args []string
	}{
		{1, `the path a > b has no room: "b" is short of stages`, []string{"place", m, short}},
		{1, "needs the HiGHS program", []string{"place", m, short, "--method", "ilp"}},
		{1, "no form 3", []string{"place", m, short, "--form", "3"}},
		{1, "one switch's share", []string{"place", saved(t, placeableNetwork(1, 4).Share(1)), short}},
		{1, `switch "a": a budget of 13 stages`, []string{"place", m, scratchFile(t, "t.csv", "switch,role,stages,neighbour\na,ingress,13,b\nb,egress,,\n")}},
		{1, "is not a placement", []string{"push", m, "--placement", m}},
		{2, "--latency-weight", []string{"place", m, short, "--latency-weight", "2"}},
		{2, "even number of pods", []string{"topology", "fat-tree", "--pods", "5"}},
		{2, "its own switches", []string{"push", m, "--placement", short, "--canary", "1"}},
	} {
		var out, log bytes.Buffer
		if code := cli.Main(c.args, nil, &out, &log); code != c.code || !strings.Contains(log.String(), c.want) {
			t.Errorf("%q exits with %d: %s", c.args, code, &log)
		}
	}
}
