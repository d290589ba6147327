package probe

import (
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"coppice/resources"
)

func TestCombineTakesTheTightestAndNamesIt(t *testing.T) {
	budget, sources := Combine(
		Reading{"compiler", resources.Budget{Stages: 9, TCAMBlocks: []int{4, 24}, SRAMBlocks: []int{60}}},
		FromLinks([]Link{{"swp1", true, 40_000}, {"swp2", false, 100_000}}, "ethtool"),
		Reading{"file", resources.Budget{Stages: 12, Rules: 500, TCAMBlocks: []int{8, 8, 2}, SRAMBlocks: []int{70}}},
	)
	want := resources.Budget{
		Chip: resources.Tofino1, Stages: 9, Rules: 500, Alpha: new(0.7),
		TCAMBlocks: []int{4, 8, 2}, SRAMBlocks: []int{60},
	}
	wantSources := Sources{
		"chip": "default", "stages": "compiler", "rules": "file", "rounds": "default",
		"alpha": "ethtool: swp1 at 40 Gb/s", "tcam_blocks": "file", "sram_blocks": "compiler",
	}
	if diff := cmp.Diff(want, budget) + cmp.Diff(wantSources, sources); diff != "" {
		t.Error(diff)
	}
}

func TestAlphaFollowsLinkSpeed(t *testing.T) {
	for gbps, want := range map[float64]float64{1: 0.9, 10: 0.9, 25: 0.8, 40: 0.7, 100: 0.5, 400: 0.5} {
		if got := alphaAt(gbps); got != want {
			t.Errorf("alpha at %g Gb/s is %g, want %g", gbps, got, want)
		}
	}
	if budget, sources := Combine(FromLinks([]Link{{"swp1", true, 0}}, "ethtool")); budget.Alpha != nil || sources["alpha"] != "unknown" {
		t.Errorf("a link of unknown speed gave alpha from %q", sources["alpha"])
	}
	if _, err := Interfaces([]string{"no-such-port"}); err == nil {
		t.Error("a missing interface was read")
	}
}

func TestMemoryIsTheTightestCgroupLimit(t *testing.T) {
	for _, test := range []struct {
		cgroup, file, limit string
		want                int64
		source              string
	}{
		{"0::/system.slice/a.service\n", "system.slice/memory.max", "1000\n", 1000, "cgroup"},
		{"0::/a\n", "a/memory.max", "max\n", 8192, "machine"},
		{"5:cpu:/\n4:memory:/a\n", "memory/a/memory.limit_in_bytes", "2000\n", 2000, "cgroup"},
		{"4:memory:/\n", "memory/memory.limit_in_bytes", "9223372036854771712\n", 8192, "machine"},
	} {
		got, source := memory(fstest.MapFS{
			"proc/meminfo":               {Data: []byte("MemTotal:       8 kB\nMemFree: 1 kB\n")},
			"proc/self/cgroup":           {Data: []byte(test.cgroup)},
			"sys/fs/cgroup/" + test.file: {Data: []byte(test.limit)},
		})
		if got != test.want || source != test.source {
			t.Errorf("%s: got %d from %s", test.file, got, source)
		}
	}
}
