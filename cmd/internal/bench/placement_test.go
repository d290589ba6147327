package bench

import (
	"os"
	"os/exec"
	"testing"
)

func BenchmarkPlacement(b *testing.B) {
	usePrograms(b)
	eachSize(b, func(b *testing.B, s size) {
		small.writeTable(b, "table.csv")
		coppice(b, "train mlp table.csv --label label --seed %d -o model.json", *seed)
		timed(b, "topology", "topology fat-tree --pods %d", s.pods)
		topology, err := exec.Command("coppice", words("topology fat-tree --pods %d", s.pods)...).Output()
		must(b, err)
		must(b, os.WriteFile("topology.csv", topology, 0o644))
		for _, method := range []string{"ilp", "heuristic"} {
			timed(b, method, "place model.json topology.csv --method %s -o placement.json", method)
		}
	})
}
