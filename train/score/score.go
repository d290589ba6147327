// Package score judges a model on labelled rows.
package score

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"coppice/internal/usertext"
	"coppice/model"
	"coppice/traffic"
)

// Task holds a model's scores on one task. Those of the whole are as model.Metric defines them.
type Task struct {
	Name      string  `json:"name"`
	Rows      int     `json:"rows"`
	Accuracy  float64 `json:"accuracy"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	// WeightedF1 is the mean over the classes, weighted by their rows.
	WeightedF1 float64 `json:"weighted_f1"`
	Classes    []Class `json:"classes"`
	// Confusion has a row for each actual class and a column for each answer.
	Confusion [][]int `json:"confusion"`
}

// Class holds the scores of one class.
type Class struct {
	Name      string  `json:"name"`
	Rows      int     `json:"rows"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
}

// Model scores each task that the data has labels for. It also counts the rows
// that get no verdict, and so no score: flows too short for a cascade's late stage.
func Model(m *model.Model, data *traffic.Dataset) (tasks []Task, undecided int) {
	confusions := make([][][]int, len(data.Tasks))
	for task := range confusions {
		for range data.Tasks[task].Classes {
			confusions[task] = append(confusions[task], make([]int, len(data.Tasks[task].Classes)))
		}
	}
	var row []uint32
	answers := make([]int, len(m.Tasks))
	for i := range data.Len() {
		row = data.Row(i, row)
		if data.Flows != nil && data.Flows[i].Packets < int64(data.Flow.Packets) && !m.AnswersEarly(row) {
			undecided++
			continue
		}
		m.Evaluate(row, answers)
		for task, labels := range data.Labels {
			if labels[i] != traffic.Missing {
				confusions[task][actualClass(m, task, int(labels[i]))][answers[task]]++
			}
		}
	}
	for task, confusion := range confusions {
		tasks = append(tasks, ofConfusion(data.Tasks[task], confusion))
	}
	return tasks, undecided
}

// actualClass makes "unknown" the right answer of a novelty model to a label that it lacks.
func actualClass(m *model.Model, task, label int) int {
	if m.Network != nil && m.Network.Novelty != nil {
		return min(label, len(m.Tasks[task].Classes)-1)
	}
	return label
}

func ofConfusion(task model.Task, confusion [][]int) Task {
	tally := model.NewTally(len(task.Classes))
	for actual, answers := range confusion {
		for answer, rows := range answers {
			tally.Add(actual, answer, float64(rows))
		}
	}
	t := Task{
		Name: task.Name, Confusion: confusion, Accuracy: tally.Score(model.Accuracy),
		Precision: tally.Score(model.Precision), Recall: tally.Score(model.Recall), F1: tally.Score(model.F1),
	}
	for class, name := range task.Classes {
		c := Class{
			Name: name, Rows: int(tally.Actual[class]), F1: tally.OfClass(model.F1, class),
			Precision: tally.OfClass(model.Precision, class), Recall: tally.OfClass(model.Recall, class),
		}
		t.Classes, t.Rows = append(t.Classes, c), t.Rows+c.Rows
		t.WeightedF1 += c.F1 * float64(c.Rows)
	}
	t.WeightedF1 /= float64(max(t.Rows, 1))
	return t
}

// F1Meaning says which F1 the score of so many classes is.
func F1Meaning(classes []string) string {
	if len(classes) == 2 {
		return fmt.Sprintf("of class %q", classes[1])
	}
	return "mean of the classes"
}

// Print writes the scores, and beside each class its row of the confusion matrix.
func (t Task) Print(out io.Writer) error {
	var names []string
	for _, class := range t.Classes {
		names = append(names, class.Name)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%s: %d rows, accuracy %.4f, F1 %.4f (%s), weighted F1 %.4f\n",
		usertext.Terminal(t.Name), t.Rows, t.Accuracy, t.F1, F1Meaning(names), t.WeightedF1)
	fmt.Fprint(table, "\tclass\trows\tprecision\trecall\tF1\t")
	for class := range t.Classes {
		fmt.Fprintf(table, "as %d\t", class)
	}
	for i, class := range t.Classes {
		if class.Rows == 0 && !slices.ContainsFunc(t.Confusion, func(answers []int) bool { return answers[i] > 0 }) {
			fmt.Fprintf(table, "\n%d\t%s\t0\t-\t-\t-\t", i, usertext.Terminal(class.Name))
		} else {
			fmt.Fprintf(table, "\n%d\t%s\t%d\t%.4f\t%.4f\t%.4f\t", i, usertext.Terminal(class.Name), class.Rows, class.Precision, class.Recall, class.F1)
		}
		for _, rows := range t.Confusion[i] {
			fmt.Fprintf(table, "%d\t", rows)
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}
