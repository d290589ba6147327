package model

// Flow says how packets are grouped into flows and when a flow is judged.
type Flow struct{}

// Statistic is a feature measured over a flow's first packets.
type Statistic struct{}

func (f *Flow) validate(m *Model) error { return nil }
