package topology

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"coppice/model"
	"coppice/resources"
	"coppice/traffic"
)

var sheet = traffic.Sheet{MaxBytes: MaxBytes, Columns: [][]string{
	{"switch"}, {"role"}, {"chip"}, {"stages"}, {"rules"}, {"tcam_blocks"}, {"sram_blocks"},
	{"port"}, {"neighbour", "neighbor"}, {"neighbour_port", "neighbor_port"}, {"path"},
}}

// Read reads a topology from a table, and returns the names of the columns that it left out.
func Read(path string) (t *Topology, unread []string, err error) {
	r := reader{described: map[string]*description{}, routes: map[string][]string{}}
	if unread, err = sheet.Read(path, r.addRow); err != nil {
		return nil, nil, err
	}
	if t, err = r.topology(); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, unread, nil
}

type reader struct {
	// described is by the name in lower case, so that a slip of case does not make another switch.
	described map[string]*description
	routes    map[string][]string
}

// description gathers what all rows say of a switch.
type description struct {
	Switch
	hasRow bool
	facts  map[string]string
}

func (r *reader) addRow(row traffic.Record) error {
	d, err := r.switchIn(row, "switch")
	if err != nil {
		return err
	}
	d.hasRow = true
	if name := row.Text("path"); name != "" {
		r.routes[name] = append(r.routes[name], d.Name)
	}
	return cmp.Or(d.addFacts(row), r.addLink(row, d))
}

func (r *reader) switchIn(row traffic.Record, column string) (*description, error) {
	name := row.Text(column)
	d := r.described[strings.ToLower(name)]
	switch {
	case name == "":
		return nil, row.Errorf(column, "the name is missing")
	case d == nil && len(r.described) == MaxSwitches:
		return nil, row.Errorf(column, "%w", errTooManySwitches)
	case d == nil:
		d = &description{Name: name, Links: map[string][]uint32{}, facts: map[string]string{}}
		r.described[strings.ToLower(name)] = d
	case d.Name != name:
		return nil, row.Errorf(column, "%.64q is written %.64q above: use the name that its agent has", name, d.Name)
	}
	return d, nil
}

func (d *description) addFacts(row traffic.Record) error {
	count := func(column string, least int, set func(int)) error {
		value, err := row.Count(column, least, math.MaxInt32)
		if err != nil || value < 0 {
			return err
		}
		set(value)
		return d.agree(row, column, strconv.Itoa(value))
	}
	word := func(column string, known ...string) error {
		value := traffic.NameKey(row.Text(column))
		if value != "" && !slices.Contains(known, value) {
			return row.Errorf(column, "%.40q is none of %s", row.Text(column), strings.Join(known, ", "))
		}
		return d.agree(row, column, value)
	}
	err := cmp.Or(
		word("role", string(Ingress), string(Egress), string(Both)),
		word("chip", string(resources.Tofino1), string(resources.Tofino2), string(resources.BMv2)),
		count("stages", 1, func(n int) { d.Limits.Stages = n }),
		count("rules", 1, func(n int) { d.Limits.Rules = n }),
		count("tcam_blocks", 0, func(n int) { d.Limits.TCAMBlocks = []int{n} }),
		count("sram_blocks", 0, func(n int) { d.Limits.SRAMBlocks = []int{n} }),
	)
	d.Role, d.Limits.Chip = Role(d.facts["role"]), resources.ChipName(d.facts["chip"])
	return err
}

func (d *description) agree(row traffic.Record, column, value string) error {
	if earlier := d.facts[column]; value != "" && earlier != "" && value != earlier {
		return row.Errorf(column, "%.64q has %s here, but %s above", d.Name, value, earlier)
	}
	d.facts[column] = cmp.Or(value, d.facts[column])
	return nil
}

func (r *reader) addLink(row traffic.Record, d *description) error {
	if row.Text("neighbour") == "" {
		return nil // a port with no neighbour leads out of the fabric
	}
	neighbour, err := r.switchIn(row, "neighbour")
	if err != nil {
		return err
	}
	return cmp.Or(d.addPort(row, "port", neighbour.Name), neighbour.addPort(row, "neighbour_port", d.Name))
}

func (d *description) addPort(row traffic.Record, column, neighbour string) error {
	port, err := row.Count(column, 0, int(model.MaxOf(model.IngressPort.Bits())))
	ports := d.Links[neighbour]
	if port >= 0 && !slices.Contains(ports, uint32(port)) {
		ports = append(ports, uint32(port))
		slices.Sort(ports)
	}
	d.Links[neighbour] = ports
	return err
}

// topology lists the switches by name, so that the order of the rows changes nothing.
func (r *reader) topology() (*Topology, error) {
	var switches []Switch
	var names, strays []string
	for _, key := range slices.Sorted(maps.Keys(r.described)) {
		if d := r.described[key]; d.hasRow {
			switches, names = append(switches, d.Switch), append(names, d.Name)
		} else {
			strays = append(strays, d.Name)
		}
	}
	if len(strays) > 0 {
		return nil, fmt.Errorf("the neighbour %.64q has no row of its own: %s", strays[0], traffic.Suggest(strays[0], names))
	}
	return New(switches, slices.SortedFunc(maps.Values(r.routes), slices.Compare))
}

// Write writes a generated topology as a table, with a row for each port.
func Write(out io.Writer, t *Topology) error {
	number := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	rows := [][]string{{"switch", "role", "chip", "stages", "rules", "port", "neighbour"}}
	for at, s := range t.Switches {
		for _, other := range t.Names(t.neighbours[at]) {
			for _, port := range s.Links[other] {
				rows = append(rows, []string{s.Name, string(s.Role), string(s.Limits.Chip), number(s.Limits.Stages), number(s.Limits.Rules), fmt.Sprint(port), other})
			}
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}
