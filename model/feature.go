package model

// Feature is one unsigned integer input of a model. It has at most one of
// Header and Flow; with neither, an upstream hop carries it in the feature header.
type Feature struct {
	Name   string     `json:"name"`
	Bits   int        `json:"bits"`
	Header Source     `json:"header,omitempty"`
	Flow   *Statistic `json:"flow,omitempty"`
	// Scale turns a table's real values into this feature's integers. Nil keeps them as they are.
	Scale *Scale `json:"scale,omitempty"`
}

// Carried reports whether the feature arrives in the feature header.
func (f Feature) Carried() bool { return f.Header == "" && f.Flow == nil }

// Max is the feature's largest value.
func (f Feature) Max() uint32 { return MaxOf(f.Bits) }

// MaxOf is the largest value of a width.
func MaxOf(bits int) uint32 { return uint32(uint64(1)<<bits - 1) }

// WordBits rounds a width up to one that a switch computes in: 8, 16 or 32.
func WordBits(bits int) int {
	switch {
	case bits <= 8:
		return 8
	case bits <= 16:
		return 16
	}
	return 32
}
