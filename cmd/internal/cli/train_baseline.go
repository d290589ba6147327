package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"coppice/model"
	"coppice/traffic"
)

// rebase takes a model's drift baseline from the data that traffic is expected to be like. After
// drift, the old and the new data together are like neither, and would raise another alarm at once.
func (f *trainFlags) rebase(ctx context.Context, con console, m *model.Model) error {
	paths := f.Baseline
	if len(paths) == 0 {
		return nil
	}
	data, err := traffic.ReadFor(m, traffic.Input{Paths: paths}.Until(ctx))
	if err != nil {
		return fmt.Errorf("the baseline: %w", err)
	}
	baseline := data.NewModel().Baseline
	if baseline == nil {
		return fmt.Errorf("the baseline: %s has no row that the model is for", strings.Join(paths, ", "))
	}
	for i, feature := range m.Features {
		// A table of flows may lack the fallback tree's features, which are then read as zero.
		if m.Fallback != nil && feature.Header != "" && slices.Max(data.Columns[i]) == 0 {
			baseline.Histograms[i] = m.Baseline.Histograms[i]
		}
	}
	m.Baseline = baseline
	con.remark("note", fmt.Sprintf("drift will be measured against the %d rows of %s", data.Len(), strings.Join(paths, ", ")))
	return nil
}

// checkLabelled refuses samples that would teach a model nothing, and yet end its alarm by becoming its baseline.
func checkLabelled(samples traffic.Input, selection traffic.Selection) error {
	for _, path := range samples.Paths {
		samples.Paths, samples.FlowLabels = []string{path}, ""
		data, err := traffic.Read(samples, selection)
		// Any other fault is for the reading of all the data to explain.
		if err == nil && !slices.ContainsFunc(data.Tasks, func(task model.Task) bool { return len(task.Classes) > 0 }) {
			return fmt.Errorf("no row of %s has a label: fill in the column %q, or name the table by --baseline to move only the drift baseline", path, data.Tasks[0].Name)
		}
	}
	return nil
}
