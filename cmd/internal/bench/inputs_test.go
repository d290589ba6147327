package bench

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"coppice/model"
	"coppice/model/treetest"
)

var seed = flag.Uint64("seed", rand.Uint64N(1e6), "seed of all inputs (default: a new one)")

type size struct {
	name                    string
	packets                 int
	rows, features, classes int
	leaves, switches, pods  int
}

var (
	small = size{name: "small", packets: 20_000, rows: 5_000, features: 4, classes: 2, leaves: 500, switches: 3, pods: 2}
	usual = size{name: "usual", packets: 200_000, rows: 100_000, features: 8, classes: 4, leaves: 5_000, switches: 20, pods: 4}
	large = size{name: "large", packets: 2_000_000, rows: 1_000_000, features: 16, classes: 12, leaves: 50_000, switches: 200, pods: 12}
)

// eachSize runs in an empty folder for each size.
func eachSize(b *testing.B, run func(b *testing.B, s size)) {
	fmt.Println("seed:", *seed)
	for _, s := range []size{small, usual, large} {
		b.Run(s.name, func(b *testing.B) {
			b.Chdir(b.TempDir())
			run(b, s)
		})
	}
}

// writeTable writes heavy-tailed columns in which the classes overlap.
func (s size) writeTable(b *testing.B, path string) {
	random := rand.New(rand.NewPCG(*seed, 0))
	centres := make([]float64, s.classes*s.features)
	for i := range centres {
		centres[i] = 5 + 0.7*random.NormFloat64()
	}
	file, err := os.Create(path)
	must(b, err)
	defer file.Close()
	out := bufio.NewWriter(file)
	for feature := range s.features {
		fmt.Fprintf(out, "column%d,", feature)
	}
	fmt.Fprintln(out, "label")
	for range s.rows {
		class := random.IntN(s.classes)
		for _, centre := range centres[class*s.features:][:s.features] {
			fmt.Fprintf(out, "%.0f,", math.Exp(centre+0.7*random.NormFloat64()))
		}
		fmt.Fprintf(out, "class%d\n", class)
	}
	must(b, out.Flush())
}

type dryadNode struct {
	Value     []float64   `json:"value"`
	Feature   string      `json:"feature,omitempty"`
	Threshold *uint32     `json:"threshold,omitempty"`
	Children  []dryadNode `json:"children,omitempty"`
}

// writeDryadTree writes a drawn tree on the paper's features, which unlike a trained one is as large as asked.
func (s size) writeDryadTree(b *testing.B, path string) {
	m := treetest.Grow(*seed, treetest.Spec{Leaves: s.leaves})
	var nested func(at int32) dryadNode
	nested = func(at int32) dryadNode {
		node, written := m.Tree.Nodes[at], dryadNode{Value: m.Tree.CountsAt(at)}
		if node.Feature != model.Leaf {
			written.Feature, written.Threshold = m.Features[node.Feature].Name, &node.Threshold
			written.Children = []dryadNode{nested(node.Left), nested(node.Right)}
		}
		return written
	}
	text, err := json.Marshal(nested(0))
	must(b, err)
	must(b, os.WriteFile(path, text, 0o644))
}

// words formats a command line whose arguments hold no spaces.
func words(format string, values ...any) []string {
	return strings.Fields(fmt.Sprintf(format, values...))
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
