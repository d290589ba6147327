package onnx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers of the ONNX messages that are read.
const (
	modelGraph                                             = 7
	graphNode, graphInitializer, graphInput, graphOutput   = 1, 5, 11, 12
	nodeInput, nodeOutput, nodeOperator, nodeAttribute     = 1, 2, 4, 5
	nodeDomain, valueName                                  = 7, 1
	attributeName, attributeFloat, attributeInt            = 1, 2, 3
	attributeTensor                                        = 5
	tensorDims, tensorType, tensorName, tensorRaw          = 1, 2, 8, 9
	tensorFloats, tensorInt32s, tensorInt64s, tensorDouble = 4, 5, 7, 10
	tensorLocation                                         = 14
)

// Element types of tensors.
const typeFloat, typeUint8, typeInt8, typeInt32, typeInt64, typeDouble = 1, 2, 3, 6, 7, 11

var errDamaged = errors.New("not an ONNX file, or a damaged one")

// message holds the bytes of each field's values. Those of a number are as on the
// wire, so that joined they read the same whether the field was packed or not.
type message map[protowire.Number][][]byte

func parse(data []byte) (message, error) {
	m := message{}
	for len(data) > 0 {
		number, kind, tagBytes := protowire.ConsumeTag(data)
		if tagBytes < 0 {
			return nil, errDamaged
		}
		size := protowire.ConsumeFieldValue(number, kind, data[tagBytes:])
		if size < 0 {
			return nil, errDamaged
		}
		value := data[tagBytes:][:size]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		m[number], data = append(m[number], value), data[tagBytes+size:]
	}
	return m, nil
}

func (m message) bytes(number protowire.Number) []byte { return slices.Concat(m[number]...) }
func (m message) text(number protowire.Number) string  { return string(m.bytes(number)) }

func (m message) messages(number protowire.Number) ([]message, error) {
	list := make([]message, len(m[number]))
	for i, data := range m[number] {
		var err error
		if list[i], err = parse(data); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (m message) integers(number protowire.Number) (values []float64) {
	for data := m.bytes(number); len(data) > 0; {
		value, size := protowire.ConsumeVarint(data)
		if size < 0 {
			return nil
		}
		values, data = append(values, float64(int64(value))), data[size:]
	}
	return values
}

func fixed[T float32 | float64 | uint8 | int8 | int32 | int64](data []byte) []float64 {
	typed := make([]T, len(data)/binary.Size(T(0)))
	_, _ = binary.Decode(data, binary.LittleEndian, typed) // it was sized to fit
	values := make([]float64, len(typed))
	for i, value := range typed {
		values[i] = float64(value)
	}
	return values
}

var rawReaders = map[int]func([]byte) []float64{
	typeFloat: fixed[float32], typeUint8: fixed[uint8], typeInt8: fixed[int8],
	typeInt32: fixed[int32], typeInt64: fixed[int64], typeDouble: fixed[float64],
}

// tensor is a constant.
type tensor struct {
	dims    []int
	values  []float64
	element int
}

func tensorOf(m message) (*tensor, error) {
	t, size := &tensor{element: int(firstOr(m.integers(tensorType), 0))}, 1.0
	for _, dim := range m.integers(tensorDims) {
		if dim < 0 {
			return nil, errDamaged
		}
		t.dims, size = append(t.dims, int(dim)), size*dim
	}
	read, known := rawReaders[t.element]
	switch {
	case !known:
		return nil, fmt.Errorf("a tensor has element type %d, which is not supported", t.element)
	case firstOr(m.integers(tensorLocation), 0) != 0:
		return nil, errors.New("the weights are in a file of their own: export with external_data=False")
	}
	t.values = slices.Concat(read(m.bytes(tensorRaw)), fixed[float32](m.bytes(tensorFloats)), fixed[float64](m.bytes(tensorDouble)),
		m.integers(tensorInt32s), m.integers(tensorInt64s))
	if float64(len(t.values)) != size || slices.ContainsFunc(t.values, notFinite) {
		return nil, fmt.Errorf("tensor %.60q does not hold the %v finite numbers of its shape", m.text(tensorName), size)
	}
	return t, nil
}

func notFinite(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }

func firstOr(values []float64, fallback float64) float64 {
	if len(values) == 0 {
		return fallback
	}
	return values[0]
}

// node is one operation of a graph.
type node struct {
	operator, output string
	inputs           []string
	attributes       map[string]message
}

func nodeOf(m message) (node, error) {
	n := node{operator: m.text(nodeOperator), attributes: map[string]message{}}
	if domain := m.text(nodeDomain); domain != "" && domain != "ai.onnx" {
		n.operator = domain + "." + n.operator
	}
	if len(m[nodeOutput]) == 0 {
		return n, errDamaged
	}
	n.output = string(m[nodeOutput][0])
	for _, name := range m[nodeInput] {
		n.inputs = append(n.inputs, string(name))
	}
	attributes, err := m.messages(nodeAttribute)
	for _, attribute := range attributes {
		n.attributes[attribute.text(attributeName)] = attribute
	}
	return n, err
}

func (n node) number(name string, fallback float64) float64 {
	attribute := n.attributes[name]
	return firstOr(append(fixed[float32](attribute.bytes(attributeFloat)), attribute.integers(attributeInt)...), fallback)
}

func (n node) tensor() (*tensor, error) {
	m, err := parse(n.attributes["value"].bytes(attributeTensor))
	if err != nil {
		return nil, err
	}
	return tensorOf(m)
}
