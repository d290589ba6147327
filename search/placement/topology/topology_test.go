package topology

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"coppice/resources"
)

func read(t *testing.T, text string) (*Topology, []string, error) {
	path := filepath.Join(t.TempDir(), "topology.csv")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func spelledPaths(t *Topology) (paths []string) {
	for path := range t.Paths() {
		paths = append(paths, Spell(t.Names(path)))
	}
	return paths
}

const diamond = `switch,role,chip,stages,port,neighbour,neighbour_port
in,ingress,tofino2,9,1,left,0
in,,,,2,right,0
in,,,,3,right,4
left,,,,1,out,1
right,,,,1,out,2
right,,,,2,far,1
far,,,,2,out,3
out,egress,,,,,
`

func TestTablesAsPeopleSaveThem(t *testing.T) {
	want, _, err := read(t, diamond)
	if err != nil {
		t.Fatal(err)
	}
	in := Switch{"in", Ingress, resources.Budget{Chip: resources.Tofino2, Stages: 9}, map[string][]uint32{"left": {1}, "right": {2, 3}}}
	if paths := spelledPaths(want); !reflect.DeepEqual(want.Switches[1], in) || !slices.Equal(paths, []string{"in > left > out", "in > right > out"}) {
		t.Fatalf("read %+v with the paths %q", want.Switches, paths)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(diamond, ",", "\t"))
	lines := strings.SplitAfter(diamond, "\n")
	slices.Reverse(lines[1:])
	for name, text := range map[string]string{
		"Windows":    "\ufeff" + strings.ReplaceAll(diamond, "\n", "\r\n"),
		"semicolons": "sep=;\n" + strings.ReplaceAll(diamond, ",", ";"),
		"UTF-16":     utf16,
		"a title":    "Lab network\n\n" + diamond + ",,,,,,\n",
		"spelling":   strings.NewReplacer("neighbour_port", "Neighbor Port", "ingress", " Ingress ", "tofino2", "Tofino 2", ",9,", ",9.0,").Replace(diamond),
		"sorted":     strings.Join(lines, ""),
		"both ends":  diamond + "left,,,,0,in,1\n",
	} {
		if got, _, err := read(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestListedPathsReplaceTheShortest(t *testing.T) {
	got, unread, err := read(t, "switch,neighbour,path,rack\na,b,,\nb,c,,\nc,a,,\na,,long,\nc,,alone,\nb,,long,\nc,,long,\n")
	if err != nil || !slices.Equal(spelledPaths(got), []string{"a > b > c", "c"}) || !slices.Equal(unread, []string{"rack"}) {
		t.Errorf("got %+v, %q, %v", got, unread, err)
	}
}

func TestBadTablesNameTheCause(t *testing.T) {
	var crowd, grid strings.Builder
	for i := range MaxSwitches {
		fmt.Fprintf(&crowd, "s%d,,,,,,\n", i)
	}
	for i := range 30 * 4 {
		fmt.Fprintf(&grid, "g%d-%d,,,,,g%d-%d,\n", i/4, i%2, i/4+1, i/2%2)
	}
	grid.WriteString("g0-0,ingress,,,,far,\ng30-0,egress,,,,,\ng30-1,,,,,,\n")
	edited := func(old, text string) string { return strings.Replace(diamond, old, text, 1) }
	for want, text := range map[string]string{
		`no column "switch"`:                        edited("switch", "name"),
		`column "stage" is too like "stages"`:       edited("stages", "stage"),
		`row 2, column "stages": "0" is not`:        edited(",9,", ",0,"),
		`"9.000" is not a whole number`:             edited(",9,", ",9.000,"),
		`"512" is not a whole number from 0 to 511`: edited("1,left", "512,left"),
		`"leaf" is none of ingress, egress, both`:   edited("ingress", "leaf"),
		`"in" has 8 here, but 9 above`:              edited("in,,,,2", "in,,,8,2"),
		`"Left" is written "left" above`:            edited("left,,", "Left,,"),
		`"rigth" has no row of its own: did you`:    edited("3,right", "3,rigth"),
		`port 1 leads both to "left" and`:           edited("2,right", "1,right"),
		`its neighbour "far" is no other switch`:    diamond + "far,,,,,far,\n",
		`row 10, column "switch": the name is`:      diamond + ",egress,,,,,\n",
		`to the egress "island"`:                    diamond + "island,egress,,,,,\n",
		"not in UTF-8":                              diamond + "caf\xe9,,,,,,\n",
		"there is no path":                          edited("egress", ""),
		`no link joins "a" to "b"`:                  "switch,path\na,1\nb,1\n",
		"switches are over the limit":               diamond + crowd.String(),
		"paths are over the limit":                  diamond + grid.String(),
		"over the limit of 16 MiB":                  diamond + strings.Repeat("\n", MaxBytes),
	} {
		if _, _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestGeneratedTopologiesAreTheThesissAndReadBack(t *testing.T) {
	for _, c := range []struct {
		generate              func(int, resources.Budget) (*Topology, error)
		size, switches, paths int
	}{{Tree, 5, 31, 16}, {FatTree, 6, 45, 405}, {FatTree, 12, 180, 14256}} {
		made, err := c.generate(c.size, resources.Budget{Chip: resources.Tofino2, Stages: 9})
		var text bytes.Buffer
		if err != nil || Write(&text, made) != nil {
			t.Fatal(err)
		}
		got, _, err := read(t, text.String())
		if err != nil {
			t.Fatal(err)
		}
		slices.SortFunc(made.Switches, func(a, b Switch) int { return strings.Compare(a.Name, b.Name) })
		if paths := spelledPaths(got); len(got.Switches) != c.switches || len(paths) != c.paths || !reflect.DeepEqual(got.Switches, made.Switches) {
			t.Errorf("size %d: %d switches and %d paths, or other switches than were written", c.size, len(got.Switches), len(paths))
		}
	}
	if _, err := FatTree(maxPods, resources.Budget{}); err != nil {
		t.Error(err)
	}
}
