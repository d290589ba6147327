package onnx

import (
	"math"
	"slices"

	"coppice/model"
)

// fold runs an operation on constants, such as those that hold quantised weights.
func fold(n node, t, scale, zero *tensor) (*tensor, error) {
	if n.operator == "Constant" {
		return n.tensor()
	}
	if t == nil {
		return nil, errUnsupported
	}
	switch n.operator {
	case "Identity":
		return t, nil
	case "Cast":
		return &tensor{t.dims, t.values, int(n.number("to", 0))}, nil
	case "Transpose":
		return transpose(t)
	case "ConstantOfShape":
		return constantOfShape(n, t)
	case "DequantizeLinear":
		return perChannel(n, t, scale, zero, func(x, scale, zero float64) float64 { return (x - zero) * scale })
	case "QuantizeLinear":
		low := 0.0
		if zero != nil && zero.element == typeInt8 {
			low = math.MinInt8
		}
		return perChannel(n, t, scale, zero, func(x, scale, zero float64) float64 {
			return min(max(math.RoundToEven(x/scale)+zero, low), low+math.MaxUint8)
		})
	}
	return nil, errUnsupported
}

func transpose(t *tensor) (*tensor, error) {
	if len(t.dims) != 2 {
		return nil, errUnsupported
	}
	result := &tensor{[]int{t.dims[1], t.dims[0]}, make([]float64, len(t.values)), t.element}
	for i, value := range t.values {
		result.values[i%t.dims[1]*t.dims[0]+i/t.dims[1]] = value
	}
	return result, nil
}

func constantOfShape(n node, shape *tensor) (*tensor, error) {
	value, err := n.tensor()
	if err != nil {
		return nil, err
	}
	count := firstOr(shape.values, 1)
	if len(shape.values) > 1 || count < 0 || count > model.MaxLayerWidth {
		return nil, errUnsupported
	}
	return &tensor{[]int{int(count)}, slices.Repeat([]float64{firstOr(value.values, 0)}, int(count)), value.element}, nil
}

// perChannel converts a tensor with one scale and zero point, or with one for each place along an axis.
func perChannel(n node, t, scale, zero *tensor, convert func(x, scale, zero float64) float64) (*tensor, error) {
	if scale == nil || len(scale.values) == 0 {
		return nil, errDamaged
	}
	if zero == nil {
		zero = &tensor{values: []float64{0}}
	}
	channels, run := len(scale.values), 1
	if axis := int(n.number("axis", 1)); channels > 1 {
		if axis < 0 {
			axis += len(t.dims)
		}
		if axis < 0 || axis >= len(t.dims) || t.dims[axis] != channels {
			return nil, errDamaged
		}
		for _, dim := range t.dims[axis+1:] {
			run *= dim
		}
	}
	zeros, err := along(zero, channels)
	if err != nil {
		return nil, err
	}
	result := &tensor{dims: t.dims, values: make([]float64, len(t.values))}
	for i, value := range t.values {
		result.values[i] = convert(value, scale.values[i/run%channels], zeros[i/run%channels])
	}
	return result, nil
}
