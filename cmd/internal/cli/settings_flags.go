package cli

import (
	"fmt"
	"net/netip"
	"strings"

	"coppice/compiler"
)

// policyFlags say what happens to each class's packets.
type policyFlags struct {
	Policy       []string       `placeholder:"CLASS=ACTION" sep:"none" help:"What to do with a class: count (the default), drop, dscp=N or port=N. May be repeated."`
	QualityFloor float64        `placeholder:"Q" help:"Quality below which a switch only counts."`
	Exempt       []netip.Prefix `placeholder:"PREFIX" help:"Addresses whose packets no policy touches, such as 10.0.0.1/32."`
}

func (f policyFlags) settings() (compiler.Settings, error) {
	settings := compiler.Settings{QualityFloor: f.QualityFloor, Exempt: f.Exempt, Policies: map[string]compiler.Policy{}}
	for _, text := range f.Policy {
		// A class's name may hold "=" too, so the action is read from the end.
		split := strings.LastIndex(text, "=")
		if before := strings.ToLower(text[:max(0, split)]); strings.HasSuffix(before, "=dscp") || strings.HasSuffix(before, "=port") {
			split = strings.LastIndex(text[:split], "=")
		}
		if split < 1 {
			return settings, misuse{fmt.Errorf("--policy %q is not CLASS=ACTION", text)}
		}
		if _, repeated := settings.Policies[text[:split]]; repeated {
			return settings, misuse{fmt.Errorf("--policy names the class %q twice", text[:split])}
		}
		settings.Policies[text[:split]] = compiler.Policy(text[split+1:])
	}
	return settings, nil
}
