//go:build soak

package install_test

import "testing"

func TestSoakFaultAtEveryWrite(t *testing.T) { faultAtEveryWrite(t, 25) }
