package search

import (
	"iter"

	"coppice/compiler"
)

// Plans yields a plan for each of at most so many different programs, best first,
// for when the P4 compiler rejects one. It builds each only when it is asked for.
func (r *Result) Plans(most int) iter.Seq[*compiler.Plan] {
	return func(yield func(*compiler.Plan) bool) {
		if !yield(r.Best) {
			return
		}
		seen := map[string]bool{r.Best.Program.Hash(): true}
		for _, candidate := range r.Candidates {
			if candidate.Plan == nil || len(seen) >= most {
				continue
			}
			plan, err := candidate.Plan()
			if err != nil || seen[plan.Program.Hash()] {
				continue
			}
			if seen[plan.Program.Hash()] = true; !yield(plan) {
				return
			}
		}
	}
}
