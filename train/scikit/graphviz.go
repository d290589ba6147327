package scikit

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/graph/formats/dot"
	"gonum.org/v1/gonum/graph/formats/dot/ast"

	"coppice/model"
)

var (
	graphvizStart = regexp.MustCompile(`(?m)^\s*(strict\s+)?digraph\b`)
	splitLine     = regexp.MustCompile(`(?m)^(.+) (?:<=|≤) (\S+)$`)
	valueLines    = regexp.MustCompile(`(?m)^(?:value = )?\[([^\[\]]*)\]$`)
	samplesLine   = regexp.MustCompile(`(?m)^(?:samples = )?([\d.]+%?)\n(?:value = )?\[`)
	classLine     = regexp.MustCompile(`\]\n(?:class = )?(.+)$`)
	plainLabel    = strings.NewReplacer(`\n`, "\n", `\"`, `"`)
	htmlLabel     = strings.NewReplacer("<br/>", "\n", "<SUB>", "[", "</SUB>", "]")
)

// drawing is the nodes and edges of a Graphviz file, by their ids.
type drawing struct {
	labels   map[string]string
	children map[string][]string
	export   export
	// answers holds the class that each node of export names, if it names one.
	answers []string
	// decimals is the most that any threshold is written with.
	decimals int
}

func readGraphviz(text []byte) (export, []string, error) {
	file, err := dot.ParseBytes(text)
	if err != nil {
		return export{}, nil, fmt.Errorf("it is not whole Graphviz: %w", err)
	}
	if len(file.Graphs) != 1 {
		return export{}, nil, fmt.Errorf("it has %d graphs; a model is one tree", len(file.Graphs))
	}
	d := drawing{labels: map[string]string{}, children: map[string][]string{}}
	for _, statement := range file.Graphs[0].Stmts {
		d.add(statement)
	}
	if _, err := d.convert("0"); err != nil {
		return export{}, nil, err
	}
	if len(d.labels) > 0 {
		return export{}, nil, fmt.Errorf("%d nodes are not joined to the root", len(d.labels))
	}
	if err := d.nameClasses(); err != nil {
		return export{}, nil, err
	}
	notes, err := d.checkRounding()
	return d.export, notes, err
}

func (d *drawing) add(statement ast.Stmt) {
	switch s := statement.(type) {
	case *ast.EdgeStmt:
		from := s.From.String()
		d.children[from] = append(d.children[from], s.To.Vertex.String())
	case *ast.NodeStmt:
		for _, attr := range s.Attrs {
			if attr.Key != "label" || len(attr.Val) < 2 {
				continue
			}
			if label := attr.Val[1 : len(attr.Val)-1]; attr.Val[0] == '<' {
				d.labels[s.Node.ID] = html.UnescapeString(htmlLabel.Replace(label))
			} else {
				d.labels[s.Node.ID] = plainLabel.Replace(label)
			}
		}
	}
}

// convert appends a sub-tree to the export, and takes its labels so that no node is met twice.
func (d *drawing) convert(id string) (int32, error) {
	label, ok := d.labels[id]
	if !ok {
		return 0, fmt.Errorf("node %.20q is missing, or has two parents", id)
	}
	delete(d.labels, id)
	children := d.children[id]
	node, err := d.parseLabel(strings.TrimSpace(label), len(children))
	if err != nil {
		return 0, fmt.Errorf("node %.20q: %w", id, err)
	}
	at := int32(len(d.export.Nodes))
	d.export.Nodes = append(d.export.Nodes, node)
	if len(children) == 0 {
		return at, nil
	}
	// scikit-learn numbers the true branch first. A tool that saved the file again may have moved the edges.
	slices.SortFunc(children, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	if node.Left, err = d.convert(children[0]); err == nil {
		node.Right, err = d.convert(children[1])
	}
	d.export.Nodes[at] = node
	return at, err
}

func (d *drawing) parseLabel(label string, children int) (node exportNode, err error) {
	node.Left, node.Right = -1, -1
	if node.Counts, err = parseCounts(label); err != nil {
		return node, err
	}
	answer := ""
	if class := classLine.FindStringSubmatch(label); class != nil && !strings.HasPrefix(class[1], "y[") {
		answer = class[1]
	}
	d.answers = append(d.answers, answer)
	test := splitLine.FindStringSubmatch(strings.TrimSuffix(label, answer))
	switch {
	case test == nil && children == 0:
		return node, nil
	case test == nil || children != 2:
		return node, fmt.Errorf("it has %d children; a test has two and a leaf none", children)
	}
	if node.Threshold, err = strconv.ParseFloat(test[2], 64); err != nil {
		return node, fmt.Errorf("its threshold %.40q is not a number", test[2])
	}
	_, fraction, _ := strings.Cut(strconv.FormatFloat(node.Threshold, 'f', -1, 64), ".")
	d.decimals = max(d.decimals, len(fraction))
	if node.Feature = slices.Index(d.export.Features, test[1]); node.Feature < 0 {
		node.Feature, d.export.Features = len(d.export.Features), append(d.export.Features, test[1])
	}
	if len(d.export.Features) > model.MaxFeatures {
		return node, fmt.Errorf("the tree tests more than the %d features that a model can have", model.MaxFeatures)
	}
	return node, nil
}

func parseCounts(label string) (counts []float64, err error) {
	values, samples := valueLines.FindStringSubmatch(label), samplesLine.FindStringSubmatch(label)
	switch {
	case label == "(...)":
		return nil, errors.New("the tree below it was left out: export without max_depth")
	case strings.Contains(label, "[["):
		return nil, errors.New("it has several outputs; a tree here has one")
	case values == nil || samples == nil:
		return nil, errors.New("it has no counts of classes: only a classifier of two or more classes can be imported")
	case strings.HasSuffix(samples[1], "%"):
		return nil, errors.New("it has rounded shares for counts: export with proportion=False")
	}
	total := 0.0
	for text := range strings.FieldsSeq(strings.ReplaceAll(values[1], ",", " ")) {
		count, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, fmt.Errorf("its count %.40q is not a number", text)
		}
		counts, total = append(counts, count), total+count
	}
	if total <= 0 {
		return nil, errors.New("its counts were rounded to nothing: export with precision=17")
	}
	return counts, nil
}

// nameClasses learns each class's name from the nodes that it wins. Where rounding
// has left a tie, the class that the file names is given the edge.
func (d *drawing) nameClasses() error {
	e := &d.export
	classes := model.NumberedClasses(len(e.Nodes[0].Counts))
	named := make([]bool, len(classes))
	for i, node := range e.Nodes {
		if len(node.Counts) != len(classes) {
			return fmt.Errorf("a node has %d counts, but the root has %d", len(node.Counts), len(classes))
		}
		winner := slices.Index(node.Counts, slices.Max(node.Counts))
		if winner < 0 || d.answers[i] == "" || slices.Contains(node.Counts[winner+1:], node.Counts[winner]) {
			continue
		}
		if named[winner] && classes[winner] != d.answers[i] {
			return fmt.Errorf("class %d is named both %.40q and %.40q", winner, classes[winner], d.answers[i])
		}
		classes[winner], named[winner] = d.answers[i], true
	}
	for i, node := range e.Nodes {
		if node.Left >= 0 || d.answers[i] == "" {
			continue
		}
		// A class that wins only ties is the first of the tied ones that has no name.
		most, answer := slices.Max(node.Counts), -1
		for class, name := range slices.Backward(classes) {
			known := named[class] && name == d.answers[i]
			if node.Counts[class] == most && (known || !named[class] && (answer < 0 || !named[answer])) {
				answer = class
			}
		}
		if answer < 0 {
			return fmt.Errorf("a leaf names the class %.40q, but its counts %v give another", d.answers[i], node.Counts)
		}
		classes[answer], named[answer] = d.answers[i], true
		if slices.Index(node.Counts, most) != answer {
			node.Counts[answer] *= 1 + 1e-9
		}
	}
	for class := range classes {
		for !named[class] && slices.Contains(slices.Delete(slices.Clone(classes), class, class+1), classes[class]) {
			classes[class] = "unnamed_" + classes[class]
		}
	}
	e.Classes = classes
	return nil
}

// checkRounding refuses thresholds of which scikit-learn's default of three decimals has left too little.
func (d *drawing) checkRounding() (notes []string, err error) {
	const defaultDecimals, leastSure = 3, 0.1
	lost := func(node exportNode) error {
		return fmt.Errorf("a threshold of %q was rounded to %v: export with precision=17, or %s", d.export.Features[node.Feature], node.Threshold, useExporter)
	}
	low := slices.Repeat([]float64{math.Inf(-1)}, len(d.export.Features))
	if node, found := d.repeatedTest(0, low, slices.Repeat([]float64{math.Inf(1)}, len(low))); found {
		return nil, lost(node)
	}
	if d.decimals != defaultDecimals {
		return nil, nil
	}
	for _, node := range d.export.Nodes {
		if node.Left >= 0 && math.Abs(node.Threshold) < leastSure {
			return nil, lost(node)
		}
	}
	return []string{"the export has three decimals, so a value within 0.0005 of a threshold may go the other way; precision=17 avoids that"}, nil
}

// repeatedTest finds a test whose outcome its ancestors have decided. Training makes none, but rounding does.
func (d *drawing) repeatedTest(at int32, low, high []float64) (exportNode, bool) {
	node := d.export.Nodes[at]
	if node.Left < 0 || math.IsInf(node.Threshold, 0) {
		return node, false
	}
	f := node.Feature
	outerLow, outerHigh := low[f], high[f]
	if node.Threshold <= outerLow || node.Threshold >= outerHigh {
		return node, true
	}
	high[f] = node.Threshold
	repeated, found := d.repeatedTest(node.Left, low, high)
	if high[f], low[f] = outerHigh, node.Threshold; !found {
		repeated, found = d.repeatedTest(node.Right, low, high)
	}
	low[f] = outerLow
	return repeated, found
}
