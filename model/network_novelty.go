package model

import (
	"fmt"
	"slices"
)

// UnknownClass is the name of a novelty model's last class.
const UnknownClass = "unknown"

// Novelty reads the last layer's levels as a point. The class is that of the
// nearest centroid or, if the point is outside every radius, the task's last.
type Novelty struct {
	Centroids []Centroid `json:"centroids"`
	// Shift is how many low bits each squared difference loses.
	Shift int `json:"shift,omitempty"`
}

// Centroid is the centre of a known class, and the squared distance that still belongs to it.
type Centroid struct {
	Point  []int32 `json:"point"`
	Radius int32   `json:"radius"`
}

// Term is one axis's share of the squared distance to a class.
func (v *Novelty) Term(class, axis int, level int32) int32 {
	difference := level - v.Centroids[class].Point[axis]
	return difference * difference >> v.Shift
}

// Distance is the squared distance from a point to a class.
func (v *Novelty) Distance(class int, point []int32) int32 {
	var distance int32
	for axis, level := range point {
		distance += v.Term(class, axis, level)
	}
	return distance
}

// Classify gives a point's class.
func (v *Novelty) Classify(point []int32) int {
	nearest, least, known := 0, int32(0), false
	for class, centroid := range v.Centroids {
		distance := v.Distance(class, point)
		known = known || distance <= centroid.Radius
		if class == 0 || distance < least {
			nearest, least = class, distance
		}
	}
	if !known {
		return len(v.Centroids)
	}
	return nearest
}

// Far is a distance outside every radius. Capping each Term at it changes no
// verdict, since the nearest class matters only when it is nearer than that.
func (v *Novelty) Far() int32 {
	var widest int32
	for _, centroid := range v.Centroids {
		widest = max(widest, centroid.Radius)
	}
	return widest + 1
}

// MaxRadius is the largest radius with which capped distances fit a sum.
func MaxRadius(classes, axes int) int32 {
	return (1<<(MaxSumBits-1-ClassBits(classes))-1)/int32(axes) - 1
}

func (v *Novelty) validate(n *Network) error {
	if len(v.Centroids) != n.Heads[0]-1 || len(v.Centroids) == 0 {
		return fmt.Errorf("has %d centroids for %d classes; each class but the last needs one", len(v.Centroids), n.Heads[0])
	}
	if v.Shift < 0 || v.Shift > 2*MaxLevelBits {
		return fmt.Errorf("shift is %d, not from 0 to %d", v.Shift, 2*MaxLevelBits)
	}
	tops := n.Tops(len(n.Layers))
	for class, centroid := range v.Centroids {
		if len(centroid.Point) != len(tops) || slices.Min(centroid.Point) < 0 || slices.Max(centroid.Point) > tops[0] {
			return fmt.Errorf("centroid %d needs %d levels from 0 to %d", class, len(tops), tops[0])
		}
		if most := MaxRadius(len(v.Centroids), len(tops)); centroid.Radius < 0 || centroid.Radius > most {
			return fmt.Errorf("centroid %d: radius is %d, not from 0 to %d", class, centroid.Radius, most)
		}
	}
	return nil
}
