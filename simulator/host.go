package simulator

import (
	"slices"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/traffic/packet"
)

// Input is a packet as it arrives. The switch neither changes nor keeps the frame.
type Input struct {
	Frame []byte
	Port  uint32
	// Time is in the unit of packet.Ticks.
	Time       uint32
	QueueDepth uint32
	// Sources, if set, stands in for all that the parser and the port say, and makes
	// the packet one that the model is for. It lets through rows that no packet can have.
	Sources *packet.Values
}

// Output is what became of a packet. One that is reused saves all allocation;
// its slices, but for Digest, last until then.
type Output struct {
	// Frame is the packet as it leaves by Port, unless it was Dropped. It may be the input's own.
	Frame   []byte
	Port    uint32
	Dropped bool
	// Echoed is set if Frame begins with the program's Echo fields.
	Echoed bool
	Rounds int
	// Classes holds each task's class, or NoClass.
	Classes []int
	// Digest holds the program's Digest fields if the packet sent them, and is nil otherwise.
	Digest []uint32

	engine  *Engine
	packet  packet.Packet
	valid   bool
	slots   []uint32
	values  []uint32
	headers []packet.Header
	buffer  []byte
}

// NoClass is the class of a packet that got no verdict.
const NoClass = -1

// Field returns the last value of one of the program's fields.
func (o *Output) Field(name string) uint32 { return o.slots[o.engine.program.FieldIndex(name)] }

// AppendEcho appends the last values of the program's Echo fields.
func (o *Output) AppendEcho(dst []uint32) []uint32 {
	return gather(dst, o.slots, o.engine.host.echoSlots)
}

// host holds the slots of the contract between a classifier and the built-in host.
// A field that the program lacks reads as a constant, and is written nowhere.
type host struct {
	valid, round, again, policy, policyArg, exempt, sendDigest, forward, egressPort, echo uint32

	sources                 []source
	shims                   []packet.Shim
	shimSlots               []shimSlots
	keep, classes           []uint32
	echoSlots, digestFields []uint32
	echoLayout              packet.Layout
}

type source struct {
	slot, mask uint32
	index      int
}

type shimSlots struct {
	fields        []uint32
	present, emit uint32
	// rewritten is false for a shim that leaves as it came.
	rewritten bool
}

func (l *linker) linkHost() host {
	p, zero := l.program, l.constant(0)
	h := host{
		valid: l.slotOr(program.Valid, l.spareAt), round: l.slotOr(program.Round, l.spareAt),
		again: l.slotOr(program.Again, zero), exempt: l.slotOr(program.Exempt, zero),
		policy: l.slotOr(program.Policy, zero), policyArg: l.slotOr(program.PolicyArg, zero),
		sendDigest: l.slotOr(program.SendDigest, zero), echo: l.slotOr(program.Echo, zero),
		// A guest has no port map, and its packets all leave by port 0.
		forward: l.slotOr(program.Forward, l.constant(1)), egressPort: l.slotOr(program.EgressPort, zero),
		shims: packet.ShimsOf(p), keep: l.slots(p.Loop.Keep), digestFields: l.slots(p.Digest),
		echoSlots: l.slots(p.Echo), echoLayout: packet.LayoutOf(p, p.Echo),
	}
	for slot, field := range p.Fields {
		if field.Source != "" {
			h.sources = append(h.sources, source{uint32(slot), model.MaxOf(field.Bits), field.Source.Index()})
		}
	}
	for _, shim := range p.Shims {
		h.shimSlots = append(h.shimSlots, shimSlots{
			fields: l.slots(shim.Fields), present: l.slotOr(shim.Present, l.spareAt),
			emit: l.slotOr(shim.Emit, zero), rewritten: shim.Emit != "",
		})
	}
	for task := range model.MaxTasks {
		if slot, declared := l.fields[program.Class(task)]; declared {
			h.classes = append(h.classes, slices.Repeat([]uint32{zero}, task-len(h.classes))...)
			h.classes = append(h.classes, slot)
		}
	}
	return h
}

func (l *linker) slotOr(field string, otherwise uint32) uint32 {
	if slot, declared := l.fields[field]; declared {
		return slot
	}
	return otherwise
}

func (l *linker) slots(fields []string) []uint32 {
	slots := make([]uint32, len(fields))
	for i, field := range fields {
		slots[i] = l.fields[field]
	}
	return slots
}

// Process runs one packet. It fails only by Options.CheckTies.
func (e *Engine) Process(in Input, out *Output) (err error) {
	h := &e.host
	out.engine = e
	out.packet.Parse(in.Frame, h.shims...)
	v := &out.packet.Values
	v[packet.IngressPort], v[packet.Time], v[packet.QueueDepth] = in.Port, in.Time, in.QueueDepth
	out.valid = out.packet.SelectedBy(e.program.Packets)
	if in.Sources != nil {
		*v, out.valid = *in.Sources, true
	}
	for out.Rounds = 0; ; {
		e.beginRound(in.Frame, out)
		if failure := e.runRound(out.slots); failure != nil {
			err = failure
		}
		if out.Rounds++; out.slots[h.again] == 0 || out.Rounds >= e.program.Loop.Rounds {
			break
		}
		if e.options.BetweenRounds != nil {
			e.options.BetweenRounds()
		}
	}
	h.report(out)
	h.send(in, out)
	return err
}

func (e *Engine) beginRound(frame []byte, out *Output) {
	h := &e.host
	out.values = out.values[:0]
	if out.Rounds > 0 {
		out.values = gather(out.values, out.slots, h.keep)
	}
	kept := len(out.values)
	out.slots = append(out.slots[:0], e.blank...)
	slots := out.slots
	for _, s := range h.sources {
		slots[s.slot] = out.packet.Values[s.index] & s.mask
	}
	for i := range h.shims {
		if at := out.packet.ShimAt[i]; at > 0 {
			slots[h.shimSlots[i].present] = 1
			for j, value := range out.readShim(h.shims[i], frame[at:]) {
				slot := h.shimSlots[i].fields[j]
				slots[slot] = value & model.MaxOf(e.program.Fields[slot].Bits)
			}
		}
	}
	for i, value := range out.values[:kept] {
		slots[h.keep[i]] = value
	}
	if slots[h.round] = uint32(out.Rounds); out.valid {
		slots[h.valid] = 1
	}
}

// readShim appends a shim's fields to the scratch values, and returns them.
func (o *Output) readShim(shim packet.Shim, data []byte) []uint32 {
	start := len(o.values)
	o.values = append(o.values, make([]uint32, len(shim.Layout))...)
	shim.Layout.Read(data, o.values[start:])
	return o.values[start:]
}

func gather(dst, slots, which []uint32) []uint32 {
	for _, slot := range which {
		dst = append(dst, slots[slot])
	}
	return dst
}

func (h *host) report(out *Output) {
	out.Classes, out.Digest = out.Classes[:0], nil
	for _, slot := range h.classes {
		out.Classes = append(out.Classes, int(out.slots[slot])-1)
	}
	if out.slots[h.sendDigest] == 1 {
		out.Digest = gather(make([]uint32, 0, len(h.digestFields)), out.slots, h.digestFields)
	}
}
