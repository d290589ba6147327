//go:build conformance

package templates_test

import (
	"testing"

	"coppice/compiler/p4c"
	"coppice/compiler/p4c/p4ctest"
	"coppice/compiler/program/programtest"
	"coppice/resources"
)

var chips = []resources.ChipName{resources.BMv2, resources.Tofino1, resources.Tofino2}

func TestConformanceBuiltInHostCompiles(t *testing.T) {
	for _, chip := range chips {
		for name, p := range programtest.All() {
			t.Run(string(chip)+"/"+name, func(t *testing.T) {
				p4ctest.Build(t, p4c.Job{Program: programtest.WithPortMap(p), Chip: chip})
			})
		}
	}
}

func routerFor(chip resources.ChipName) string {
	if chip == resources.BMv2 {
		return "examples/router_v1model.p4"
	}
	return "examples/router_tna.p4"
}

func TestConformanceRouterTakesEachKindOfGuest(t *testing.T) {
	for _, chip := range chips {
		for _, name := range []string{"resubmit", "stateful"} {
			t.Run(string(chip)+"/"+name, func(t *testing.T) {
				p4ctest.Build(t, p4c.Job{Program: programtest.All()[name], Chip: chip, Host: routerFor(chip)})
			})
		}
	}
}
