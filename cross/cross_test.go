//go:build conformance

package cross

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"coppice/internal/programs"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/simulator"
	"coppice/traffic/packet"
	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
	"coppice/transport/fleet/rollout"
)

const megabyte = 1_000_000

func TestConformanceEachAgentIsSmallStaticAndAdaptsASwitch(t *testing.T) {
	dist, tree := makeCross(t, "1.0", "amd64 arm64 armv7"), shareddata.Path(t, shareddata.DryadTree)
	if sums := run(t, "sh", "-c", `cd "$0" && sha256sum --check SHA256SUMS`, dist); strings.Count(sums, ": OK") != 6 {
		t.Errorf("checksums:\n%s", sums)
	}
	m, err := model.Load(tree)
	must(t, err)
	for arch, emulator := range map[string][]string{"amd64": nil, "arm64": {"qemu-aarch64-static"}, "armv7": {"qemu-arm-static"}} {
		t.Run(arch, func(t *testing.T) {
			agent := unpack(t, dist, arch)
			expectSmallAndStatic(t, agent)
			device, address := simulatedSwitch(t)
			p := start(t, append(emulator, agent), "--model", tree, "--device", address)
			p.await(t, func(s fleet.Status) bool { return fmt.Sprintf("%.6f", s.Running.Plan.F1) == "0.922351" })
			var out simulator.Output
			for _, row := range treetest.BoundaryRows(m, 1) {
				var values packet.Values
				for i, feature := range m.Features {
					values[feature.Header.Index()] = row[i]
				}
				if must(t, device.Process(simulator.Input{Sources: &values}, &out)); out.Classes[0] != m.Tree.Classify(row) {
					t.Fatalf("row %v got class %d", row, out.Classes[0])
				}
			}
			p.setBudget(t, "stages = 3")
			p.await(t, func(s fleet.Status) bool { return s.Running.Plan.Stages <= 3 })
		})
	}
}

func expectSmallAndStatic(t *testing.T, path string) {
	info, err := os.Stat(path)
	must(t, err)
	binary, err := elf.Open(path)
	must(t, err)
	defer binary.Close()
	t.Logf("%.2f MB", float64(info.Size())/megabyte)
	if info.Size() > 18*megabyte || binary.Section(".symtab") != nil || slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the agent is over 18 MB, or is not stripped and static")
	}
}

func TestConformanceBuildsAreReproducible(t *testing.T) {
	elsewhere := filepath.Join(t.TempDir(), "copy")
	run(t, "cp", "-r", ".", elsewhere)
	first := makeCross(t, "1.0", "amd64")
	run(t, "sh", "-c", `umask 077 && TZ=Asia/Tokyo make -C "$0" cross VERSION=1.0 ARCHES=amd64 DIST=again`, elsewhere)
	run(t, "diff", filepath.Join(first, "SHA256SUMS"), filepath.Join(elsewhere, "again/SHA256SUMS"))
}

func TestConformanceTheAgentStaysSmallAndIdlesCheaply(t *testing.T) {
	agent, url := unpack(t, makeCross(t, "1.0", "amd64"), "amd64"), natstest.Cluster(t, 1).URL()
	tree, err := os.ReadFile(shareddata.Path(t, shareddata.DryadTree))
	must(t, err)
	key, _, err := fleet.NewKey()
	must(t, err)
	operator, err := fleet.Operate(fleet.OperatorConfig{Connection: fleet.Connection{URL: url}, Key: key})
	must(t, err)
	defer operator.Close()
	session, err := rollout.Open(t.Context(), operator)
	must(t, err)
	defer session.Close()

	_, address := simulatedSwitch(t)
	p := start(t, []string{agent}, "--nats", url, "--trust", key.Public, "--device", address)
	for _, budget := range [][2]int{{12, 99_000}, {12, 2000}, {8, 99_000}, {3, 99_000}, {5, 99_000}, {5, 5000}, {12, 99_000}} {
		tree = append(tree, '\n') // another file, to be downloaded and read beside the running one
		blob, err := operator.Upload(t.Context(), tree)
		must(t, err)
		_, err = session.Push(t.Context(), rollout.Push{Assignment: fleet.Assignment{Model: blob}})
		must(t, err)
		p.await(t, func(s fleet.Status) bool { return s.Running.Model == blob.Digest })
		p.setBudget(t, fmt.Sprintf("stages = %d\nrules = %d", budget[0], budget[1]))
		p.await(t, func(s fleet.Status) bool { return s.Budget.Stages == budget[0] && s.Budget.Rules == budget[1] })
	}
	running := fleet.BlobOf(tree).Digest
	for reason, file := range map[string][]byte{"cut off": tree[:len(tree)/2], "expand past": bomb(t)} {
		blob, err := operator.Upload(t.Context(), file)
		must(t, err)
		before := p.cpu(t)
		_, err = session.Push(t.Context(), rollout.Push{Assignment: fleet.Assignment{Model: blob}})
		must(t, err)
		status := p.await(t, func(s fleet.Status) bool {
			return len(s.Problems) > 0 && strings.Contains(s.Problems[0].Message, reason)
		})
		if t.Logf("after %v of processor time: %s", p.cpu(t)-before, status.Problems[0].Message); status.Running.Model != running {
			t.Error("the running model is gone")
		}
	}
	const idle = 130 * time.Second // takes in two windows, and the runtime's forced collection
	before := p.cpu(t)
	time.Sleep(idle)
	share, peak := 100*float64(p.cpu(t)-before)/float64(idle), p.memory(t, "VmHWM")
	t.Logf("peak %.1f MB resident; idle %.1f MB and %.3f%% of a core", peak, p.memory(t, "VmRSS"), share)
	if peak >= 50 || share >= 0.5 {
		t.Error("that is over 50 MB or 0.5%")
	}
}

// bomb is 1 GiB of blanks in about a megabyte.
func bomb(t *testing.T) []byte {
	member, err := model.Compress(bytes.Repeat([]byte{' '}, 1<<20))
	must(t, err)
	return bytes.Repeat(member, 1<<10)
}

func (p *process) proc(t *testing.T, name string) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Process.Pid, name))
	must(t, err)
	return strings.Fields(string(text))
}

func number(t *testing.T, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	must(t, err)
	return value
}

func (p *process) cpu(t *testing.T) time.Duration {
	const user, system, tick = 13, 14, 10 * time.Millisecond
	stat := p.proc(t, "stat")
	return time.Duration(number(t, stat[user])+number(t, stat[system])) * tick
}

func (p *process) memory(t *testing.T, figure string) (megabytes float64) {
	status := p.proc(t, "status")
	return number(t, status[slices.Index(status, figure+":")+1]) * 1024 / megabyte
}

// The package is installed in a throwaway overlay of this machine, with mounts and processes of its own.
func TestConformanceThePackageInstallsUpgradesAndGoes(t *testing.T) {
	old, newer, tree := makeCross(t, "1.0", "amd64"), makeCross(t, "1.1", "amd64"), shareddata.Path(t, shareddata.DryadTree)
	_, address := simulatedSwitch(t)
	bin := programs.Build(t)
	t.Setenv("COPPICE_NATS", natstest.New(t).URL())
	t.Log(run(t, "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "cross/testdata/overlay.sh", t.TempDir(), address, filepath.Join(bin, "coppice"),
		filepath.Join(old, "coppice-agent_1.0_amd64.deb"), filepath.Join(newer, "coppice-agent_1.1_amd64.deb"), tree, "cross/testdata/lifecycle.sh"))
}
