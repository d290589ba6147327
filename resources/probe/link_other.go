//go:build !linux

package probe

func speed(string) int { return 0 }
