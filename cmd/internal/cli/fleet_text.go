package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"coppice/compiler"
	"coppice/internal/usertext"
	"coppice/resources"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

// showProgress prints each step to the log, and each switch's outcome as a result.
func showProgress(session *rollout.Session, con console, asJSON bool) {
	done, total := 0, 0
	session.OnStep = func(instruction *fleet.Instruction, switches int) {
		done, total = 0, switches
		con.remark(fmt.Sprint("generation ", instruction.Generation), instruction.Change.Summary)
	}
	session.OnOutcome = func(outcome rollout.Outcome) {
		done++
		if asJSON {
			_ = json.NewEncoder(con.out).Encode(outcome) // a closed pipe must not abandon a rollout
			return
		}
		detail := outcome.Reason
		if outcome.Verdict == rollout.Done {
			detail = describeRunning(outcome.Running)
		}
		fmt.Fprintf(con.out, "[%d/%d] %s %s: %s\n", done, total, usertext.Terminal(outcome.Switch), outcome.Verdict, usertext.Terminal(detail))
	}
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func describeModel(name, digest string) string {
	return usertext.Terminal(strings.TrimSpace(fmt.Sprintf("%.40s (%s)", name, fleet.ShortDigest(digest))))
}

func describeRunning(running *fleet.Running) string {
	if running == nil {
		return "no model"
	}
	return fmt.Sprintf("%s, %s, %s; %s in %.0f ms", describeModel(running.ModelName, running.Model),
		describePlan(running.Plan), describeQuality(running.Plan), usertext.Terminal(running.Method), running.AdaptMillis)
}

func describePlan(plan compiler.Summary) string {
	text := fmt.Sprintf("%s in %s, %s", usertext.Terminal(plan.Encoding), count(plan.Stages, "stage", "stages"), count(plan.Entries, "entry", "entries"))
	if plan.Rounds > 1 {
		text += fmt.Sprintf(", %d rounds", plan.Rounds)
	}
	return text
}

func describeQuality(plan compiler.Summary) string {
	return fmt.Sprintf("%s %.4f", usertext.Terminal(cmp.Or(string(plan.Metric), "f1")), plan.Quality)
}

func describeLimits(budget resources.Budget) string {
	var parts []string
	for _, figure := range budget.Figures() {
		parts = append(parts, figure[0]+"="+usertext.Terminal(figure[1]))
	}
	return cmp.Or(strings.Join(parts, " "), "no limits")
}

// describeBudget is short enough for a table's cell.
func describeBudget(budget resources.Budget) string {
	chip := usertext.Terminal(cmp.Or(string(budget.Chip), "unknown"))
	budget = resources.Budget{Stages: budget.Stages, Rules: budget.Rules, Rounds: budget.Rounds}
	if budget.Rounds == 1 {
		budget.Rounds = 0
	}
	return strings.TrimSuffix(chip+" "+describeLimits(budget), " no limits")
}

// describeState says in a few words how a switch is, worst first.
func describeState(member fleet.Member) string {
	var parts []string
	switch {
	case member.Stopped:
		parts = append(parts, "agent stopped")
	case member.Away():
		parts = append(parts, "away")
	case member.Activity != "":
		parts = append(parts, member.Activity)
	}
	for _, problem := range member.Problems {
		parts = append(parts, fmt.Sprintf("%s: %s", problem.Code, problem.Message))
	}
	return usertext.Terminal(cmp.Or(strings.Join(parts, "; "), "ok"))
}
