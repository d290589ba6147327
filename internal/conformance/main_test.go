//go:build conformance

package conformance

import "testing"

func TestMain(m *testing.M) { Main(m) }
