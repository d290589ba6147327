package model

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
)

// MaxCounts is the most nodes times classes in a tree.
const MaxCounts = 32 << 20

// treeFile stores a tree by column, an element per node.
type treeFile struct {
	Classes   int            `json:"classes"`
	Feature   column[int32]  `json:"feature"`
	Threshold column[uint32] `json:"threshold"`
	Left      column[int32]  `json:"left"`
	Right     column[int32]  `json:"right"`
	Counts    countColumn    `json:"counts"`
	HeldOut   countColumn    `json:"held_out,omitzero"`
}

type (
	column[T int32 | uint32] []T
	countColumn              []float64
)

var (
	errTooManyNodes  = fmt.Errorf("the tree is over the limit of %d nodes", MaxNodes)
	errTooManyCounts = fmt.Errorf("the tree is over the limit of %d counts (nodes times classes)", MaxCounts)
)

func (c *column[T]) UnmarshalJSON(text []byte) error {
	return unmarshalAtMost(text, (*[]T)(c), MaxNodes, errTooManyNodes)
}

func (c *countColumn) UnmarshalJSON(text []byte) error {
	return unmarshalAtMost(text, (*[]float64)(c), MaxCounts, errTooManyCounts)
}

func unmarshalAtMost[T any](text []byte, list *[]T, limit int, tooMany error) error {
	length := 1
	for _, char := range text {
		if char == ',' {
			length++
		}
	}
	if length > limit {
		return tooMany
	}
	*list = make([]T, 0, length)
	return json.Unmarshal(text, list)
}

// MarshalJSONTo writes the tree as the model file holds it.
func (t *Tree) MarshalJSONTo(encoder *jsontext.Encoder) error {
	columns := treeFile{Classes: t.Classes, Counts: t.Counts, HeldOut: t.HeldOut}
	for _, node := range t.Nodes {
		columns.Feature = append(columns.Feature, node.Feature)
		columns.Threshold = append(columns.Threshold, node.Threshold)
		columns.Left = append(columns.Left, node.Left)
		columns.Right = append(columns.Right, node.Right)
	}
	return json.MarshalEncode(encoder, columns)
}

// UnmarshalJSONFrom reads the tree as the model file holds it.
func (t *Tree) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var columns treeFile
	if err := json.UnmarshalDecode(decoder, &columns); err != nil {
		return err
	}
	size := len(columns.Feature)
	if len(columns.Threshold) != size || len(columns.Left) != size || len(columns.Right) != size {
		return fmt.Errorf("feature, threshold, left and right have %d, %d, %d and %d elements; each needs one per node",
			size, len(columns.Threshold), len(columns.Left), len(columns.Right))
	}
	*t = Tree{Nodes: make([]Node, size), Classes: columns.Classes, Counts: columns.Counts, HeldOut: columns.HeldOut}
	for i := range t.Nodes {
		t.Nodes[i] = Node{columns.Feature[i], columns.Threshold[i], columns.Left[i], columns.Right[i]}
	}
	return nil
}
