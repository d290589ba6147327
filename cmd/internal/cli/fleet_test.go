package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"coppice/agent"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

func TestPushesFollowTheirPrecedenceAndRollBackInTurn(t *testing.T) {
	f := newFleet(t, 3, func(number int, config *agent.Config) {
		config.Name = fmt.Sprintf("s%d.example.net", number+1)
		config.Labels = map[string]string{"role": []string{"leaf", "leaf", "spine"}[number]}
	})
	f.says(f.signed(0, "push", f.tree("a", 30), "--switch", "s1.example.net"), "[1/1] s1.example.net done: a")
	f.runs("a - -")
	f.says(f.signed(0, "push", f.tree("b", 30), "--selector", "role=leaf"), "a more specific assignment stays on 1 switch")
	f.signed(0, "push", f.tree("c", 30))
	f.runs("a b c")
	f.signed(0, "unassign", "--switch", "s1.example.net", "--inherit")
	f.runs("b b c")
	f.signed(0, "unassign", "--selector", "role=leaf")
	f.runs("- - c")
	for _, want := range []string{"b b c", "a b c", "a b -", "a - -"} {
		f.signed(0, "rollback")
		f.runs(want)
	}
	f.says(f.signed(1, "rollback"), "no earlier push")
	history := strings.Split(f.signed(0, "history"), "\n")
	f.says(history[3], "push c")
	f.signed(0, "rollback", "--to", strings.Fields(history[3])[0])
	f.runs("a b c")

	f.says(f.signed(1, "push", f.tree("d", 30), "--switch", "s4"), "never reported")
	f.start(1, func(_ int, config *agent.Config) { config.Name = "s4" })
	f.runs("a b c d")
	f.lab.Close()
	f.says(f.signed(1, "push", f.tree("e", 30), "--switch", "s4"), "1 of 1 switches are away")
	f.exits(0, "forget", "s4", "--nats", f.url)
	f.runs("a b c")
}

func TestADryRunForetellsAndARolloutHaltsAtAWeakSwitch(t *testing.T) {
	f := newFleet(t, 4, func(number int, config *agent.Config) {
		if number == 2 {
			config.Budget.Rules = 8
		}
	})
	f.signed(0, "push", f.tree("a", 100))
	next, forecasts := f.tree("b", 100), make([]forecast, 4)
	lines := json.NewDecoder(strings.NewReader(f.signed(0, "push", next, "--dry-run", "--json")))
	for i := range forecasts {
		f.must(lines.Decode(&forecasts[i]))
	}
	least := fmt.Sprint((forecasts[0].Plan.F1 + forecasts[2].Plan.F1) / 2)
	f.says(f.signed(1, "push", next, "--dry-run", "--min-f1", least), "3 of 4 switches would take")
	f.runs("a a a a")

	f.says(f.signed(1, "push", next, "--canary", "1", "--batch", "2", "--min-f1", least), "halted and rolled back", `"switch3"`, "under the minimum")
	f.runs("a a a a")
	for i, want := range []uint64{3, 3, 3, 1} {
		if got := f.lab.Switches[i].Agent.Status().Adaptations; got != want {
			t.Errorf("switch %d adapted %d times, want %d", i+1, got, want)
		}
	}
	f.says(f.signed(0, "push", next, "--canary", "1", "--batch", "2"), "1 of 4 switches", "3 of 4 switches", "done: 4 switches")
	f.runs("b b b b")
	if got := f.status()[0].Running.Plan.F1; got != forecasts[0].Plan.F1 {
		t.Errorf("F1 %v was foretold as %v", got, forecasts[0].Plan.F1)
	}
	f.signed(0, "rollback")
	f.runs("a a a a")
}

func TestAPushFailsWhereTheModelCannotRun(t *testing.T) {
	f := newFleet(t, 2, func(number int, config *agent.Config) {
		if number == 1 {
			config.Host.FeaturePorts, config.Budget.TCAMBlocks, config.Budget.SRAMBlocks = nil, []int{0}, []int{0}
		}
	})
	carried := filepath.Join(f.dir, "carried")
	f.must(treetest.Grow(1, treetest.Spec{Leaves: 9, Features: treetest.Carried(8)}).Save(carried))
	f.says(f.signed(1, "push", carried), `"switch2" has no port`)
	f.says(f.signed(1, "push", f.tree("a", 30), "--policy", "cats=drop"), `"cats"`)
	f.signed(exitMisuse, "push", f.tree("a", 30), "--switch", "")
	f.runs("- -")
	f.says(f.signed(1, "push", f.tree("a", 30)), "switch1 done", "switch2 failed", "no plan fits")
	f.says(f.signed(1, "push", f.tree("b", 30), "--canary", "1"), "halted and rolled back")
	f.runs("a -")
}

func TestLimitsAreMetByEntriesAndOutlastPushes(t *testing.T) {
	f := newFleet(t, 2, nil)
	f.signed(0, "push", f.tree("a", 1500))
	f.says(f.signed(0, "budget", "--switch", "switch1", "--rules", "100"), "; entries in")
	f.signed(0, "budget", "--all", "--stages", "5")
	f.says(f.signed(0, "budget"), "stages=5 rules=100")
	f.signed(0, "push", f.tree("b", 1500))
	f.runs("b b")
	if members := f.status(); members[0].Running.Plan.Entries > 100 || members[1].Running.Plan.Entries <= 100 || members[1].Budget.Stages != 5 {
		t.Errorf("got %+v and %+v", members[0].Running, members[1].Running)
	}
	f.signed(0, "budget", "--switch", "switch1", "--clear")
	if budget := f.lab.Switches[0].Agent.Status().Budget; budget.Rules != 0 || budget.Stages != 5 {
		t.Errorf("got %+v", budget)
	}
}

func TestOperatorsCannotOverwriteEachOtherUnknowingly(t *testing.T) {
	f := newFleet(t, 2, nil)
	f.signed(0, "push", f.tree("a", 30))
	f.runs("a a")
	m, err := model.Load(f.tree("b", 30))
	f.must(err)
	blob, err := rollout.UploadModel(t.Context(), f.operator(""), m)
	f.must(err)
	open := func(author string) *rollout.Session {
		session, err := rollout.Open(t.Context(), f.operator(author))
		f.must(err)
		t.Cleanup(session.Close)
		session.Timeout = fleetPatience
		return session
	}
	before := f.status()[0].Generation

	var pushes sync.WaitGroup
	var winners []string
	for name, session := range map[string]*rollout.Session{"w": open("w"), "x": open("x"), "y": open("y"), "z": open("z")} {
		pushes.Go(func() {
			_, err := session.Push(t.Context(), rollout.Push{Assignment: fleet.Assignment{Model: blob, ModelName: name}})
			if err == nil {
				winners = append(winners, name)
			} else if !errors.Is(err, rollout.ErrConflict) {
				t.Error(err)
			}
		})
	}
	if pushes.Wait(); len(winners) != 1 {
		t.Fatalf("%q all believe that they won", winners)
	}
	f.runs(winners[0] + " " + winners[0])
	f.says(f.signed(1, "push", f.tree("c", 30), "--expect", fmt.Sprint(before)), "the fleet is at generation")
	f.says(f.signed(0, "push", f.tree("c", 30)), "replacing: "+winners[0])
	f.runs("c c")

	// A rollout holds others off, and is rolled back when its own operator interrupts it.
	ctx, interrupt := context.WithCancel(t.Context())
	staged := open("first")
	staged.OnOutcome = func(rollout.Outcome) {
		staged.OnOutcome = func(rollout.Outcome) {}
		f.says(f.signed(1, "push", f.tree("d", 30)), `"first" has a rollout under way`)
		f.runs("b c")
		interrupt()
	}
	if _, err := staged.Push(ctx, rollout.Push{Assignment: fleet.Assignment{Model: blob, ModelName: "b"}, Canary: 1}); !errors.Is(err, rollout.ErrRolledBack) {
		t.Errorf("got %v", err)
	}
	f.runs("c c")
}

func TestAKeyIsRotated(t *testing.T) {
	f := newFleet(t, 0, nil)
	newKey, newPublic := f.keygen("new.key")
	shown, _ := f.exits(0, "keygen", "--show", "-o", newKey)
	if again, _ := f.exits(1, "keygen", "-o", newKey); again != shown {
		t.Errorf("a second keygen printed %q in place of the kept key %q", again, shown)
	}
	f.start(2, func(number int, config *agent.Config) {
		if number == 0 {
			config.Trust.Keys = append(config.Trust.Keys, newPublic)
		}
	})
	f.signed(0, "push", f.tree("a", 30))
	f.key = newKey
	f.says(f.signed(1, "resign"), "--trust")
	f.says(f.signed(1, "resign", "--trust", f.public), "switch1 done", "switch2 failed", "not a trusted key")
	f.says(f.signed(1, "push", f.tree("b", 30)), "switch2 failed")
	f.runs("b a")
	f.says(f.signed(1, "push", f.tree("c", 30), "--unsigned"), "2 of 2 switches failed", "not signed")
	f.runs("b a")
	f.says(f.signed(0, "push", f.tree("d", 30), "--switch", "switch1", "--force"), "switch1 done")
}

func TestAFleetRecoversFromALostBucketAndAnOldBackup(t *testing.T) {
	f := newFleet(t, 1, nil)
	conn, err := nats.Connect(f.url)
	f.must(err)
	defer conn.Close()
	raw, err := jetstream.New(conn)
	f.must(err)
	f.signed(0, "push", f.tree("a", 30))
	f.must(raw.DeleteKeyValue(t.Context(), "coppice_instruction"))
	f.signed(0, "resign")
	f.start(1, func(_ int, config *agent.Config) { config.Name = "switch2" })
	f.runs("a a")

	bucket, err := raw.KeyValue(t.Context(), "coppice_instruction")
	f.must(err)
	backup, err := bucket.Get(t.Context(), "instruction")
	f.must(err)
	f.signed(0, "push", f.tree("b", 30))
	history, err := raw.Stream(t.Context(), "coppice_history")
	f.must(err)
	f.must(history.Purge(t.Context()))
	_, err = bucket.Put(t.Context(), "instruction", backup.Value())
	f.must(err)
	f.eventually("the refusal", func() bool { fault := f.status()[0].Fault(); return fault != nil && fault.Code == fleet.Replayed })
	f.runs("b b")
	f.says(f.signed(1, "resign"), "restored from a backup")
	f.signed(0, "resign", "--force")
	f.runs("a a")
}

func TestNamesStayTextInEveryViewOfTheFleet(t *testing.T) {
	const name = "a.>\"\n\x1b[2J*"
	f := newFleet(t, 1, func(_ int, config *agent.Config) { config.Name, config.Labels = name, map[string]string{name: name} })
	watched := f.background((&watchCommand{fleetFlags: fleetFlags{Server: f.url}}).Run)
	served := f.background((&exporterCommand{Listen: "127.0.0.1:0", fleetFlags: fleetFlags{Server: f.url}}).Run)
	m, path := treetest.Grow(1, treetest.Spec{Leaves: 9}), filepath.Join(f.dir, "model.json")
	m.Name, m.Tasks[0].Classes = name, []string{name, "}; apply { drop(); }"}
	f.must(m.Save(path))

	pushed := f.signed(0, "push", path, "--switch", name, "--author", name, "--policy", name+"=drop")
	f.runs(name)
	f.eventually("watch", func() bool { return strings.Contains(watched(), "reload in") })
	short, _ := f.exits(0, "status", "--nats", f.url)
	long, _ := f.exits(0, "status", "--long", "--nats", f.url)
	limited := f.signed(0, "budget", "--switch", name, "--stages", "5")
	for _, output := range []string{pushed, watched(), short, long, limited, f.signed(0, "budget"), f.signed(0, "history"), f.signed(0, "push", path, "--switch", name, "--dry-run")} {
		if f.says(output, `a.>\"\n\x1b[2J*`); strings.Contains(output, "\x1b") {
			t.Errorf("an escape code got through in %q", output)
		}
	}

	f.eventually("the exporter's metrics", func() bool {
		response, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(served()))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return strings.Contains(string(page), `coppice_budget_stages{switch="a.>\"\n`+"\x1b"+`[2J*"} 5`) && strings.Contains(string(page), "coppice_plan_enforcing")
	})
}
