package model

// Baseline describes the training data's distribution.
type Baseline struct{}

func (b *Baseline) validate(m *Model) error { return nil }
