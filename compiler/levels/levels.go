// Package levels is Dryad's encoding of a tree: a table for each level, keyed on
// the node and on every feature, by range if the feature is wide and by ternary
// entries otherwise. Levels beyond the last table reuse the tables in further rounds.
package levels

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/prefix"
	"coppice/compiler/program"
	"coppice/model"
)

// Name is the encoding's name, and that of its Shape in a program.
const Name = "levels"

// Shape is all that a program of this encoding fixes.
type Shape struct {
	Tables int `json:"tables"`
	Size   int `json:"size"`
	Bit    int `json:"bit"`
	Rounds int `json:"rounds"`
}

// Encoding is a tree laid into a Shape.
type Encoding struct {
	Shape
	Tree *model.Tree
}

// nodeField holds the node that the packet has reached, numbered within its
// table. It is zero at the root, and finished after a leaf.
const (
	nodeField = "node"
	finished  = 1<<16 - 1
)

// The actions of a table, in order.
const (
	descendAction = iota
	verdictAction
)

// TableName names one of the tables.
func TableName(index int) string { return fmt.Sprint("level_", index) }

func (s Shape) kind(feature model.Feature) program.MatchKind {
	if feature.Bits > s.Bit {
		return program.Range
	}
	return program.Ternary
}

// Declare implements compiler.Part.
func (e Encoding) Declare(b *compiler.Builder) {
	b.Describe(Name, e.Shape)
	keys := []program.Key{compiler.ExactKey(b.Field(nodeField, 16))}
	for i, feature := range b.Model.Features {
		keys = append(keys, b.FeatureKey(i, e.kind(feature)))
	}
	descend := b.Action(program.Action{
		Name:   "descend",
		Params: []program.Param{{Name: "child", Bits: 16}},
		Ops:    []program.Op{program.Do(program.Set, nodeField, program.ParamOf("child"))},
	})
	for i := range e.Tables {
		verdict := b.Verdict(0, TableName(i))
		verdict.Ops = append(verdict.Ops, program.Do(program.Set, nodeField, program.Const(finished)))
		b.Apply(program.Table{Name: TableName(i), Keys: keys, Actions: []string{descend, b.Action(verdict)}, Size: e.Size})
	}
	if e.Rounds > 1 {
		b.Loop(e.Rounds, nodeField)
		again := program.Do(program.Set, program.Again, program.Const(1))
		b.Run(program.Action{Name: "go_round_again", Ops: []program.Op{again}}, program.IsNot(nodeField, finished))
	}
}

// row is an entry before its match is spelled out.
type row struct {
	node, child int32
	match       program.Match
}

// rows lists each table's entries.
func (e Encoding) rows(features []model.Feature) [][]row {
	rows := make([][]row, e.Tables)
	for i, depth := range e.Tree.Depths() {
		node, table := e.Tree.Nodes[i], &rows[int(depth)%e.Tables]
		if node.IsLeaf() {
			*table = append(*table, row{node: int32(i)})
			continue
		}
		feature := features[node.Feature]
		branch := func(child int32, span prefix.Span) {
			if e.kind(feature) == program.Range {
				*table = append(*table, row{int32(i), child, span.Range()})
				return
			}
			for part := range span.Expand() {
				*table = append(*table, row{int32(i), child, part.Ternary(feature.Bits)})
			}
		}
		branch(node.Left, prefix.Span{High: node.Threshold})
		if node.Threshold < feature.Max() {
			branch(node.Right, prefix.Span{Low: node.Threshold + 1, High: feature.Max()})
		}
	}
	return rows
}

// Fill implements compiler.Part.
func (e Encoding) Fill(f *compiler.Filler) {
	wildcard := make([]program.Match, 1+len(f.Model.Features))
	for i, feature := range f.Model.Features {
		if e.kind(feature) == program.Range {
			wildcard[1+i] = prefix.Whole(feature.Bits).Range()
		}
	}
	numbers, used := make([]uint32, len(e.Tree.Nodes)), make([]uint32, e.Tables)
	for i, depth := range e.Tree.Depths() {
		numbers[i] = used[int(depth)%e.Tables]
		used[int(depth)%e.Tables]++
	}
	for table, rows := range e.rows(f.Model.Features) {
		entries, matches := make([]program.Entry, len(rows)), slices.Repeat(wildcard, len(rows))
		for i, row := range rows {
			// No two entries overlap, so one priority serves.
			entry := program.Entry{Match: matches[i*len(wildcard):][:len(wildcard):len(wildcard)], Priority: 1}
			entry.Match[0].Value = numbers[row.node]
			if node := e.Tree.Nodes[row.node]; node.IsLeaf() {
				entry.Action, entry.Args = verdictAction, f.Verdict(0, e.Tree.ClassAt(row.node))
			} else {
				entry.Match[1+node.Feature] = row.match
				entry.Action, entry.Args = descendAction, numbers[row.child:row.child+1:row.child+1]
			}
			entries[i] = entry
		}
		f.Add(TableName(table), entries...)
	}
}
