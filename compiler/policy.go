package compiler

import (
	"fmt"
	"strconv"
	"strings"

	"coppice/compiler/program"
)

// Policy is what happens to a class's packets: "count", "drop", "dscp=N" or "port=N".
type Policy string

func (p Policy) parse() (kind, arg uint32, err error) {
	name, value, hasValue := strings.Cut(strings.ToLower(string(p)), "=")
	number, err := strconv.ParseUint(strings.TrimSpace(value), 10, 32)
	switch name = strings.TrimSpace(name); {
	case name == "count" && !hasValue:
		return program.PolicyCount, 0, nil
	case name == "drop" && !hasValue:
		return program.PolicyDrop, 0, nil
	case name == "dscp" && err == nil && number < 64:
		return program.PolicyDSCP, uint32(number), nil
	case name == "port" && err == nil && number <= maxPort:
		return program.PolicyPort, uint32(number), nil
	}
	return 0, 0, fmt.Errorf("the policy %q is none of count, drop, dscp=0..63 and port=0..%d", p, maxPort)
}

// Enforces reports whether the plan applies the settings' policies. Below the
// quality floor, or in a bare program, it only counts.
func (p *Plan) Enforces(settings Settings) bool {
	return !p.Frame.Bare && p.Quality >= settings.QualityFloor
}
