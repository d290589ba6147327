package topology

import (
	"fmt"

	"coppice/resources"
)

// The largest generated topologies within the limits.
const (
	maxDepth = 12
	maxPods  = 30
)

// Tree is the thesis's binary tree: traffic enters at the leaves and leaves at the root.
func Tree(depth int, limits resources.Budget) (*Topology, error) {
	if depth < 2 || depth > maxDepth {
		return nil, fmt.Errorf("a tree's depth is from 2 to %d", maxDepth)
	}
	b := builder{limits: limits}
	b.add(Egress, "root")
	for level := 1; level < depth; level++ {
		var role Role
		if level == depth-1 {
			role = Ingress
		}
		for place := range 1 << level {
			child := b.add(role, "level%d-%d", level+1, place+1)
			b.link(child, (child-1)/2)
		}
	}
	return New(b.switches, nil)
}

// FatTree is the thesis's fat-tree: traffic leaves at the last pod's edge switches, and enters at all the others.
func FatTree(pods int, limits resources.Budget) (*Topology, error) {
	if pods < 2 || pods > maxPods || pods%2 == 1 {
		return nil, fmt.Errorf("a fat-tree has an even number of pods, from 2 to %d", maxPods)
	}
	b, half := builder{limits: limits}, pods/2
	for core := range half * half {
		b.add("", "core%d", core+1)
	}
	for pod := range pods {
		role, firstEdge := Ingress, len(b.switches)
		if pod == pods-1 {
			role = Egress
		}
		for edge := range half {
			b.add(role, "pod%d-edge%d", pod+1, edge+1)
		}
		for plane := range half {
			aggregation := b.add("", "pod%d-agg%d", pod+1, plane+1)
			for i := range half {
				b.link(aggregation, firstEdge+i)
				b.link(aggregation, plane*half+i)
			}
		}
	}
	return New(b.switches, nil)
}

type builder struct {
	limits   resources.Budget
	switches []Switch
}

func (b *builder) add(role Role, format string, args ...any) int {
	b.switches = append(b.switches, Switch{Name: fmt.Sprintf(format, args...), Role: role, Limits: b.limits, Links: map[string][]uint32{}})
	return len(b.switches) - 1
}

// link takes each switch's next port, from 1.
func (b *builder) link(one, other int) {
	for _, ends := range [][2]int{{one, other}, {other, one}} {
		links := b.switches[ends[0]].Links
		links[b.switches[ends[1]].Name] = []uint32{uint32(len(links) + 1)}
	}
}
