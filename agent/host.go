package agent

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// HostConfig describes the P4 program around the classifier, and the switch's ports.
type HostConfig struct {
	// Program is the operator's own P4 program. If it is empty, the built-in host forwards by PortMap.
	Program     string   `toml:"program"`
	IncludeDirs []string `toml:"include_dirs"`
	// Guest says that the operator's program is compiled elsewhere. Program implies it.
	Guest bool `toml:"guest"`

	PortMap   PortMap  `toml:"port_map"`
	EchoPorts []uint32 `toml:"echo_ports"`
	// FeaturePorts and Exempt are added to those of every assignment.
	FeaturePorts []uint32       `toml:"feature_ports"`
	Exempt       []netip.Prefix `toml:"exempt"`
}

func (h HostConfig) guest() bool { return h.Guest || h.Program != "" }

func (h HostConfig) validate() error {
	return cmp.Or(
		refuseIf(h.guest() && len(h.PortMap)+len(h.EchoPorts) > 0, "host.port_map and host.echo_ports are for the built-in host, not for your own program"),
		about("host", h.addTo(compiler.Settings{}).Validate(&model.Model{})),
	)
}

// addTo joins the switch's own settings to an assignment's.
func (h HostConfig) addTo(settings compiler.Settings) compiler.Settings {
	settings.Exempt = slices.Concat(settings.Exempt, h.Exempt)
	settings.FeaturePorts = union(settings.FeaturePorts, h.FeaturePorts)
	settings.EchoPorts = union(settings.EchoPorts, h.EchoPorts)
	ports := map[uint32]uint32{}
	maps.Copy(ports, settings.PortMap)
	maps.Copy(ports, h.PortMap)
	settings.PortMap = ports
	return settings
}

func union(a, b []uint32) []uint32 {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// isGuest reports whether a program was made for an operator's host.
func isGuest(p *program.Program) bool {
	return !slices.ContainsFunc(p.Steps, func(step program.Step) bool { return step.Host })
}
