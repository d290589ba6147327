package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"coppice/internal/usertext"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

type statusCommand struct {
	targetFlags `embed:""`
	Long        bool `help:"Show each switch in full: where its budget comes from, its counts, and what to do about each problem."`
	JSON        bool `name:"json" help:"Print one JSON array."`
	fleetFlags  `embed:""`
}

func (statusCommand) Help() string {
	return "Example:\n\n  coppice status\n  coppice status --switch leaf1.example.net --long"
}

// memberJSON is a switch as status and watch print it.
type memberJSON struct {
	fleet.Member
	Away bool `json:"away"`
}

func (c *statusCommand) Run(ctx context.Context, con console) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	operator, err := c.connect(con)
	if err != nil {
		return err
	}
	defer operator.Close()
	members, err := operator.Members(ctx)
	if err != nil {
		return err
	}
	members = rollout.Choose(members, target)
	if i := slices.IndexFunc(members, func(m fleet.Member) bool { return m.LastSeen.IsZero() }); i >= 0 {
		return fmt.Errorf("no switch %q has reported", members[i].Switch)
	}
	if c.JSON {
		all := make([]memberJSON, len(members))
		for i, member := range members {
			all[i] = memberJSON{member, member.Away()}
		}
		return json.NewEncoder(con.out).Encode(all)
	}
	_, err = io.WriteString(con.out, columns(func(table *tabwriter.Writer) {
		if !c.Long {
			writeStatusTable(table, members)
			return
		}
		for _, member := range members {
			writeLongStatus(table, member)
		}
	}))
	return err
}

func lastSeen(member fleet.Member) string {
	return max(0, time.Since(member.LastSeen)).Round(time.Second).String() + " ago"
}

func writeStatusTable(table io.Writer, members []fleet.Member) {
	fmt.Fprintln(table, "SWITCH\tMODEL\tPLAN\tQUALITY\tBUDGET\tSEEN\tSTATE")
	for _, member := range members {
		name, plan, quality := "-", "-", "-"
		if running := member.Running; running != nil {
			name, plan, quality = describeModel(running.ModelName, running.Model), describePlan(running.Plan), describeQuality(running.Plan)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			usertext.Terminal(member.Switch), name, plan, quality, describeBudget(member.Budget), lastSeen(member), describeState(member))
	}
}

func writeLongStatus(table io.Writer, member fleet.Member) {
	line := func(name, format string, args ...any) {
		fmt.Fprintf(table, "  %s\t%s\n", name, usertext.Terminal(fmt.Sprintf(format, args...)))
	}
	fmt.Fprintln(table, usertext.Terminal(member.Switch))
	if len(member.Labels) > 0 {
		line("labels", "%s", fleet.Target{Labels: member.Labels})
	}
	line("seen", "%s, at generation %d", lastSeen(member), member.Generation)
	line("state", "%s", describeState(member))
	for _, problem := range member.Problems {
		if problem.Advice != "" {
			line("next step", "%s: %s", problem.Code, problem.Advice)
		}
	}
	line("runs", "%s", describeRunning(member.Running))
	for _, figure := range member.Budget.Figures() {
		line(figure[0], "%s (%s)", usertext.Terminal(figure[1]), member.Sources[figure[0]])
	}
	for _, class := range slices.Sorted(maps.Keys(member.Packets)) {
		line("packets", "%d %s", member.Packets[class], class)
	}
	line("packets", "%d unclassified", member.Unclassified)
	for _, reason := range slices.Sorted(maps.Keys(member.Reasons)) {
		line("", "%d of them %s", member.Reasons[reason], reason)
	}
	for _, key := range member.TrustedKeys {
		line("trusts", "%s", key)
	}
}
