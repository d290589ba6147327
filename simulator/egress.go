package simulator

import (
	"coppice/compiler/program"
	"coppice/traffic/packet"
)

// send decides where the packet goes, and in what form.
func (h *host) send(in Input, out *Output) {
	slots := out.slots
	out.Frame, out.Port = in.Frame, slots[h.egressPort]
	out.Dropped, out.Echoed = slots[h.forward] == 0, slots[h.echo] == 1
	policy := slots[h.policy]
	if out.Echoed || slots[h.exempt] == 1 {
		policy = program.PolicyCount
	}
	switch {
	case out.Echoed:
		out.Port, out.Dropped = in.Port, false
	case policy == program.PolicyPort:
		out.Port, out.Dropped = slots[h.policyArg]&portMask, false
	case policy == program.PolicyDrop:
		out.Dropped = true
	}
	marked := policy == program.PolicyDSCP && out.packet.Version != 0
	if out.Dropped {
		out.Frame = nil
	} else if out.Echoed || marked || h.changesShims(out) {
		h.rebuild(in.Frame, out)
		if marked {
			packet.SetDSCP(out.Frame[len(out.Frame)-len(in.Frame)+out.packet.NetworkAt:], uint8(slots[h.policyArg]))
		}
	}
}

const portMask = 1<<9 - 1

func (h *host) changesShims(out *Output) bool {
	for i, shim := range h.shimSlots {
		if shim.rewritten && (out.slots[shim.emit] == 1 || out.packet.ShimAt[i] > 0) {
			return true
		}
	}
	return false
}

// rebuild makes the leaving frame in the output's own buffer.
func (h *host) rebuild(frame []byte, out *Output) {
	out.buffer, out.values, out.headers = out.buffer[:0], out.values[:0], out.headers[:0]
	if out.Echoed {
		out.values = gather(out.values, out.slots, h.echoSlots)
		out.buffer = h.echoLayout.Append(out.buffer, out.values)
	}
	for i, shim := range h.shimSlots {
		start, at := len(out.values), out.packet.ShimAt[i]
		switch {
		case shim.rewritten && out.slots[shim.emit] == 1:
			out.values = gather(out.values, out.slots, shim.fields)
		case !shim.rewritten && at > 0:
			out.readShim(h.shims[i], frame[at:])
		default:
			continue
		}
		out.headers = append(out.headers, packet.Header{Shim: h.shims[i], Values: out.values[start:]})
	}
	out.buffer = out.packet.AppendWithHeaders(out.buffer, frame, out.headers)
	out.Frame = out.buffer
}
