package model

// Scale maps real values to a feature's integers and keeps their order.
type Scale struct{}

func (s *Scale) validate(bits int) error { return nil }
