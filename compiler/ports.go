package compiler

import (
	"maps"
	"slices"

	"coppice/compiler/program"
	"coppice/model"
)

const (
	portBits     = 9
	portMapTable = "port_map"
)

// The port map's actions, in order.
const (
	forwardAction = iota
	echoAction
)

func (b *Builder) declarePortMap() {
	forward := flagAction("forward_to", b.Field(program.Forward, 1))
	forward.Params = []program.Param{{Name: "port", Bits: portBits}}
	forward.Ops = append(forward.Ops, program.Do(program.Set, b.Field(program.EgressPort, portBits), program.ParamOf("port")))
	b.Apply(program.Table{
		Name:    portMapTable,
		Keys:    []program.Key{ExactKey(b.Source(model.IngressPort))},
		Actions: []string{b.Action(forward), b.Action(flagAction("echo_back", b.Field(program.Echo, 1)))},
		Size:    maxPort + 1,
	})
	b.Program.Steps[len(b.Program.Steps)-1].Host = true
}

func (f *Filler) fillPortMap() {
	rows := map[uint32]program.Entry{}
	for in, out := range f.Settings.PortMap {
		rows[in] = program.Entry{Match: []program.Match{{Value: in}}, Action: forwardAction, Args: []uint32{out}}
	}
	for _, in := range f.Settings.EchoPorts {
		rows[in] = program.Entry{Match: []program.Match{{Value: in}}, Action: echoAction}
	}
	for _, in := range slices.Sorted(maps.Keys(rows)) {
		f.Add(portMapTable, rows[in])
	}
}
