package model

// Network is a quantised neural network.
type Network struct{}

// Evaluate writes each task's class into classes.
func (n *Network) Evaluate(row []uint32, classes []int) { panic("networks are not built yet") }

func (n *Network) validate(m *Model) error { return nil }
