package compiler

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"coppice/model"
)

// MaxExempt is the most exempt prefixes.
const MaxExempt = 128

// maxPort is the largest port number of a switch.
const maxPort = 1<<portBits - 1

// Settings is what the operator can change by entries alone.
type Settings struct {
	// Policies gives the policy of a class of the first task, by name. Other classes are only counted.
	Policies map[string]Policy `json:"policies,omitempty" toml:"policies"`
	// QualityFloor is the quality below which a plan only counts.
	QualityFloor float64 `json:"quality_floor,omitempty" toml:"quality_floor"`
	// Exempt lists prefixes whose packets, sent or received, no policy touches.
	Exempt []netip.Prefix `json:"exempt,omitempty" toml:"exempt"`
	// FeaturePorts lists the ports on which a feature header is believed.
	FeaturePorts []uint32 `json:"feature_ports,omitempty" toml:"feature_ports"`
	// FabricPorts lists the ports to the other switches of a placement, and MTU is the IP MTU of their links, 1500 if zero.
	FabricPorts []uint32 `json:"fabric_ports,omitempty" toml:"fabric_ports"`
	MTU         int      `json:"mtu,omitempty" toml:"mtu"`
	// PortMap gives the built-in host's egress port for each ingress port.
	PortMap map[uint32]uint32 `json:"port_map,omitempty" toml:"-"`
	// EchoPorts lists ports whose packets the built-in host sends back with their verdicts.
	EchoPorts []uint32 `json:"echo_ports,omitempty" toml:"-"`
	// BinEdges replaces the histogram edges of features, by name.
	BinEdges map[string][]uint32 `json:"bin_edges,omitempty" toml:"-"`
	// Confidence is the threshold of a cascade's early verdict. Zero keeps the model's own.
	Confidence float64 `json:"confidence,omitempty" toml:"confidence"`
	// Generation tells one installed model from the next, wherever state outlives an update.
	Generation uint32 `json:"generation,omitempty" toml:"-"`
}

// Validate checks the settings against the model that they are for.
func (s Settings) Validate(m *model.Model) error {
	for _, name := range slices.Sorted(maps.Keys(s.Policies)) {
		if task := m.Tasks[0]; !slices.Contains(task.Classes, name) {
			if len(m.Tasks) > 1 {
				return fmt.Errorf("a policy names the class %q, but policies are for the first task, %q, whose classes are %q", name, task.Name, task.Classes)
			}
			return fmt.Errorf("a policy names the class %q, but the model's classes are %q", name, task.Classes)
		}
		if _, _, err := s.Policies[name].parse(); err != nil {
			return fmt.Errorf("class %q: %w", name, err)
		}
	}
	for name, share := range map[string]float64{"quality floor": s.QualityFloor, "confidence": s.Confidence} {
		if !(share >= 0 && share <= 1) {
			return fmt.Errorf("the %s is %v; it must be from 0 to 1", name, share)
		}
	}
	if len(s.Exempt) > MaxExempt {
		return fmt.Errorf("%d exempt prefixes are over the limit of %d", len(s.Exempt), MaxExempt)
	}
	if i := slices.IndexFunc(s.Exempt, func(p netip.Prefix) bool { return !p.IsValid() }); i >= 0 {
		return fmt.Errorf("exempt prefix %d is empty", i+1)
	}
	ports := slices.Concat(s.FeaturePorts, s.FabricPorts, s.EchoPorts, slices.Collect(maps.Keys(s.PortMap)), slices.Collect(maps.Values(s.PortMap)))
	if len(ports) > 0 && slices.Max(ports) > maxPort {
		return fmt.Errorf("port %d is over the largest, %d", slices.Max(ports), maxPort)
	}
	return nil
}
