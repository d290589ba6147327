package probe

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
)

// Machine is what the agent's own process may use.
type Machine struct {
	Cores int
	// Memory is in bytes, and zero if unknown.
	Memory  int64
	Sources Sources
}

// ThisMachine reads the limits of the process's cgroup, or else the machine's size.
func ThisMachine() Machine {
	// The runtime has already applied the cgroup's CPU quota and the affinity mask.
	m := Machine{Cores: runtime.GOMAXPROCS(0), Sources: Sources{"cores": "machine"}}
	switch {
	case os.Getenv("GOMAXPROCS") != "":
		m.Sources["cores"] = "GOMAXPROCS"
	case m.Cores < runtime.NumCPU():
		m.Sources["cores"] = "cgroup"
	}
	m.Memory, m.Sources["memory"] = memory(os.DirFS("/"))
	return m
}

func memory(root fs.FS) (bytes int64, source string) {
	source = "unknown"
	info, _ := fs.ReadFile(root, "proc/meminfo")
	if _, err := fmt.Sscanf(string(info), "MemTotal: %d kB", &bytes); err == nil {
		bytes, source = bytes<<10, "machine"
	}
	for _, file := range memoryLimitFiles(root) {
		text, _ := fs.ReadFile(root, file)
		limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err == nil && (bytes == 0 || limit < bytes) {
			bytes, source = limit, "cgroup"
		}
	}
	return bytes, source
}

// memoryLimitFiles covers the process's cgroup and all above it, in versions 1 and 2.
func memoryLimitFiles(root fs.FS) (files []string) {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		name, known := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		for group = path.Clean("/" + group); known; group = path.Dir(group) {
			files = append(files, path.Join("sys/fs/cgroup", controller, group, name))
			known = group != "/"
		}
	}
	return files
}
