package probe

import (
	"fmt"
	"net"
)

// Link is a data port.
type Link struct {
	Name string
	Up   bool
	// Mbps is zero if the speed is unknown.
	Mbps int
}

// Interfaces reads the state of network interfaces by netlink and their speed by ethtool.
func Interfaces(names []string) ([]Link, error) {
	links := make([]Link, len(names))
	for i, name := range names {
		found, err := net.InterfaceByName(name)
		if err != nil {
			return nil, fmt.Errorf("interface %q: %w", name, err)
		}
		links[i] = Link{Name: name, Up: found.Flags&net.FlagRunning != 0, Mbps: speed(name)}
	}
	return links, nil
}

// FromLinks gives alpha for the fastest link that is up, and none if no speed is known.
func FromLinks(links []Link, probe string) Reading {
	var fastest Link
	for _, link := range links {
		if link.Up && link.Mbps > fastest.Mbps {
			fastest = link
		}
	}
	if fastest.Mbps == 0 {
		return Reading{}
	}
	gbps := float64(fastest.Mbps) / 1000
	reading := Reading{Source: fmt.Sprintf("%s: %s at %g Gb/s", probe, fastest.Name, gbps)}
	reading.Budget.Alpha = new(alphaAt(gbps))
	return reading
}

// alphaAt joins Dryad's three points (0.9, 0.7, 0.5 at 10, 40, 100 Gb/s) by lines, and is level beyond them.
func alphaAt(gbps float64) float64 {
	thousandths := 900 - 200*min(max(gbps-10, 0), 30)/30 - 200*min(max(gbps-40, 0), 60)/60
	return float64(int(thousandths)) / 1000
}
