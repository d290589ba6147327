package placement

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// SolverProgram is the name of HiGHS on PATH.
const SolverProgram = "highs"

// HiGHS does not look at its clock in every phase. Past its limit by a tenth and this long, it is stopped and has found nothing.
const overrun = 2 * time.Second

// answer is what HiGHS found.
type answer struct {
	// held is nil if it found nothing. proven says that nothing better exists.
	held   holdings
	proven bool
}

// solve runs HiGHS, which by default would stop within 0.01% of the optimum.
func (p *problem) solve(ctx context.Context, lp *linearProgram, limit time.Duration) (answer, error) {
	dir, err := os.MkdirTemp("", "coppice-place")
	if err != nil {
		return answer{}, err
	}
	defer os.RemoveAll(dir)
	options := fmt.Sprintf("mip_rel_gap = 0\ntime_limit = %f\nwrite_solution_to_file = true\nsolution_file = solution\n", limit.Seconds())
	if err := cmp.Or(
		os.WriteFile(filepath.Join(dir, "problem.lp"), []byte(lp.String()), 0o600),
		os.WriteFile(filepath.Join(dir, "options"), []byte(options), 0o600),
	); err != nil {
		return answer{}, err
	}
	patient, stop := context.WithTimeout(ctx, limit+limit/10+overrun)
	defer stop()
	command := exec.CommandContext(patient, SolverProgram, "--options_file", "options", "problem.lp")
	command.Dir = dir
	// HiGHS also exits with a failure when its time runs out, so the solution's status decides.
	log, runErr := command.CombinedOutput()
	if ctx.Err() == nil && patient.Err() != nil {
		return answer{}, nil
	}
	solution, err := os.ReadFile(filepath.Join(dir, "solution"))
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return answer{}, fmt.Errorf("HiGHS failed: %w\n%s", cmp.Or(ctx.Err(), runErr, err), log)
	}
	return p.readSolution(string(solution))
}

func (p *problem) readSolution(text string) (answer, error) {
	primal, _, _ := strings.Cut(text, "# Rows")
	lines := strings.Split(primal, "\n")
	status := strings.TrimSpace(lines[min(1, len(lines)-1)])
	a := answer{proven: status == "Optimal" || status == "Infeasible"}
	if !a.proven && status != "Time limit reached" {
		return a, fmt.Errorf("HiGHS ended with the status %.80q", status)
	}
	if !strings.Contains(primal, "\nFeasible") {
		return a, nil
	}
	chosen := map[string]bool{}
	for _, line := range lines {
		if name, number, found := strings.Cut(line, " "); found {
			value, _ := strconv.ParseFloat(strings.TrimSpace(number), 64) // a heading gives zero
			chosen[name] = value > 0.5
		}
	}
	a.held = make(holdings, len(p.rooms))
	for at := range a.held {
		for layer := range p.depth {
			if chosen[holds(at, layer)] {
				a.held[at] = a.held[at].with(layer)
			}
		}
	}
	return a, nil
}
