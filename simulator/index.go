package simulator

// denseKeys is how many of the smallest hash keys are looked up by position.
// Banks, ports and the states of a tree's level are all small numbers.
const denseKeys = 1 << 12

// index maps hash keys to values. The zero value stands for none.
type index[V comparable] struct {
	dense  []V
	sparse map[uint64]V
}

func (x *index[V]) get(key uint64) V {
	if key < uint64(len(x.dense)) {
		return x.dense[key]
	}
	return x.sparse[key]
}

func (x *index[V]) set(key uint64, value V) {
	var none V
	switch {
	case key < denseKeys:
		x.dense = append(x.dense, make([]V, max(0, int(key)+1-len(x.dense)))...)
		x.dense[key] = value
	case value == none:
		delete(x.sparse, key)
	case x.sparse == nil:
		x.sparse = map[uint64]V{key: value}
	default:
		x.sparse[key] = value
	}
}
