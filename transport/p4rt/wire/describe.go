package wire

import (
	"coppice/compiler/program"
	"coppice/transport/p4rt/p4info"
)

// The top byte of an id says what kind of object it names.
const (
	actionPrefix  = 0x01 << 24
	tablePrefix   = 0x02 << 24
	counterPrefix = 0x12 << 24
	digestPrefix  = 0x17 << 24
)

// Describe makes the P4Info of a valid program, so that the simulator needs no P4 compiler.
func Describe(p *program.Program) (*p4info.P4Info, error) {
	info := &p4info.P4Info{PkgInfo: &p4info.PkgInfo{Name: "coppice"}}
	actionIDs := make(map[string]uint32, len(p.Actions))
	for i, action := range p.Actions {
		declared := &p4info.Action{Preamble: preamble(actionPrefix, i, program.P4Action(action.Name))}
		for j, param := range action.Params {
			declared.Params = append(declared.Params, &p4info.Action_Param{Id: uint32(j + 1), Name: param.Name, Bitwidth: int32(param.Bits)})
		}
		info.Actions, actionIDs[action.Name] = append(info.Actions, declared), declared.Preamble.Id
	}
	for i := range p.Tables {
		info.Tables = append(info.Tables, describeTable(p, i, actionIDs))
	}
	for i, counter := range p.Counters {
		info.Counters = append(info.Counters, &p4info.Counter{
			Preamble: preamble(counterPrefix, i, program.P4Counter(counter.Name)),
			Spec:     &p4info.CounterSpec{Unit: p4info.CounterSpec_PACKETS},
			Size:     int64(counter.Size),
		})
	}
	if len(p.Digest) > 0 {
		info.Digests = []*p4info.Digest{{Preamble: preamble(digestPrefix, 0, program.P4Digest)}}
	}
	annotation, err := p.Annotation()
	if len(info.Tables) > 0 {
		info.Tables[0].Preamble.Annotations = []string{annotation}
	}
	return info, err
}

func preamble(prefix uint32, index int, name string) *p4info.Preamble {
	return &p4info.Preamble{Id: prefix | uint32(index+1), Name: name, Alias: name}
}

func describeTable(p *program.Program, index int, actionIDs map[string]uint32) *p4info.Table {
	table := &p.Tables[index]
	declared := &p4info.Table{Preamble: preamble(tablePrefix, index, program.P4Table(table.Name)), Size: int64(table.Size)}
	for i, key := range table.Keys {
		declared.MatchFields = append(declared.MatchFields, &p4info.MatchField{
			Id: uint32(i + 1), Name: key.Field.P4Name(), Bitwidth: int32(p.Width(key.Field)),
			Match: &p4info.MatchField_MatchType_{MatchType: matchKinds[key.Kind].declared},
		})
	}
	for _, name := range table.Actions {
		declared.ActionRefs = append(declared.ActionRefs, &p4info.ActionRef{Id: actionIDs[name]})
	}
	return declared
}
