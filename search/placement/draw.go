package placement

import (
	"fmt"
	"strings"

	"coppice/internal/usertext"
)

// labelText keeps a name from ending its label, and from being read as an escape or an entity.
var labelText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// Graphviz draws the switches, coloured by their last layer, and the links that paths take.
func (p *Placement) Graphviz() (string, error) {
	t, err := p.Topology()
	if err != nil {
		return "", err
	}
	var dot strings.Builder
	fmt.Fprintf(&dot, "digraph placement {\n\tlabel=\"network %s, by %s\"\n", labelText.Replace(p.Network), p.Method)
	dot.WriteString("\trankdir=LR\n\tfontname=sans\n\tnode [shape=box style=filled fillcolor=white colorscheme=set312 fontname=sans]\n\tedge [color=gray50]\n")
	for at, s := range p.Switches {
		label, look := labelText.Replace(usertext.Terminal(s.Name)), ""
		if s.Role != "" {
			label += " (" + string(s.Role) + ")"
		}
		if len(s.Layers) > 0 {
			label, look = label+`\n`+SpellLayers(s.Layers), fmt.Sprint(" fillcolor=", s.Layers[len(s.Layers)-1]+1)
		} else if s.Cost == nil {
			look = " style=dashed"
		}
		fmt.Fprintf(&dot, "\ts%d [label=\"%s\"%s]\n", at, label, look)
	}
	drawn := map[[2]int]bool{}
	for path := range t.Paths() {
		for hop := range path[1:] {
			if link := [2]int(path[hop:]); !drawn[link] {
				drawn[link] = true
				fmt.Fprintf(&dot, "\ts%d -> s%d\n", link[0], link[1])
			}
		}
	}
	return dot.String() + "}\n", nil
}
