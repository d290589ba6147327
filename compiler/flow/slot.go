package flow

import (
	"coppice/compiler/program"
	"coppice/model"
)

// NoSlotCounter names the counter, of one cell, of packets whose slot another flow holds.
const NoSlotCounter = "flow_no_slot"

const (
	sentHash    = "flow_sent_hash"
	replyHash   = "flow_reply_hash"
	fingerprint = "flow_fingerprint"
	stamp       = "flow_stamp"
	slotWasUsed = "flow_slot_was_used"
	slotWasIdle = "flow_slot_was_idle"
	// claim holds the low bits of the time that the packet left in its slot, or zero if it has none.
	claim    = "flow_claim"
	backward = "flow_backward"
)

// The low bits of a slot's time, and so of claim.
const (
	ownsBit      = 0
	continuesBit = 1
)

var (
	low  = program.Operand{Word: program.Low}
	high = program.Operand{Word: program.High}

	hasSlot   = program.Condition{Field: program.Slice(claim, ownsBit, 1), Value: 1}
	starts    = program.Condition{Field: program.Slice(claim, continuesBit, 1), Value: 0}
	continues = program.Condition{Field: program.Slice(claim, continuesBit, 1), Value: 1}
)

func update(when program.Guard, word program.Word, kind program.OpKind, args ...program.Operand) program.Update {
	return program.Update{When: when, Word: word, Kind: kind, Args: args}
}

func setLow(value program.Operand) program.Update {
	return update(program.Always, program.Low, program.Set, value)
}

func (d declarer) register(register program.Register) {
	register.Size = d.slots
	d.Program.Registers = append(d.Program.Registers, register)
}

// access is the action that makes an access to the flow's cell.
func access(name, result string) program.Action {
	op := program.Op{Kind: program.Access, Object: name, Dst: program.Whole(result), Args: []program.Operand{program.FieldOf(Slot)}}
	return program.Action{Name: name, Ops: []program.Op{op}}
}

// findSlot hashes the 5-tuple both ways round. The slot and the fingerprint are the same for both directions.
func (d declarer) findSlot() {
	from, to := []model.Source{model.SrcAddr3, model.SrcPort}, []model.Source{model.DstAddr3, model.DstPort}
	if d.Model.Packets.IPv6 {
		from, to = append(from, model.SrcAddr0, model.SrcAddr1, model.SrcAddr2), append(to, model.DstAddr0, model.DstAddr1, model.DstAddr2)
	}
	hash := func(field string, ends ...[]model.Source) {
		key := []program.Operand{program.FieldOf(d.Source(model.Protocol))}
		for _, end := range ends {
			for _, source := range end {
				key = append(key, program.FieldOf(d.Source(source)))
			}
		}
		d.Run(program.Action{Name: "take_" + field, Ops: []program.Op{program.Do(program.CRC32, d.Field(field, 32), key...)}})
	}
	hash(sentHash, from, to)
	hash(replyHash, to, from)

	slotBits := d.Program.Width(program.Whole(Slot))
	lowBits := func(field string) program.Operand { return program.Operand{Field: program.Slice(field, 0, slotBits)} }
	d.Run(program.Action{Name: "flow_find_slot", Ops: []program.Op{
		program.Do(program.Xor, Slot, lowBits(sentHash), lowBits(replyHash)),
		program.Do(program.Min, d.Field(fingerprint, 32), program.FieldOf(sentHash), program.FieldOf(replyHash)),
		program.Do(program.Or, d.Field(stamp, 32), program.FieldOf(d.Source(model.Time)), program.Const(1<<ownsBit|1<<continuesBit)),
	}})
}

// inspectSlot finds the slots that are free whatever their owner's time says. That
// time gets one test, and Tofino can test only the sign of a difference that wraps.
// So a time of 37 minutes ago would look recent, as would an empty slot's zero.
func (d declarer) inspectSlot() {
	d.register(program.Register{Name: "flow_used", Bits: 8, Accesses: []program.RegisterAccess{
		{Name: "flow_mark_used", Updates: []program.Update{setLow(program.Const(1))}, Result: low},
	}})
	d.Run(access("flow_mark_used", d.Field(slotWasUsed, 1)))

	now := program.FieldOf(stamp)
	d.register(program.Register{Name: "flow_visited", Bits: 32, Signed: true, Accesses: []program.RegisterAccess{{
		Name: "flow_visit",
		Tests: []program.Test{
			{Left: now, Minus: low, Compare: ">", Right: program.Const(d.flow.TimeoutTicks() + model.ReorderTicks)},
			{Left: low, Minus: now, Compare: ">", Right: program.Const(model.ReorderTicks)},
		},
		Updates: []program.Update{setLow(now)}, Result: program.Const(1), ResultWhen: program.First | program.Second,
	}}})
	d.Run(access("flow_visit", d.Field(slotWasIdle, 1)))
}

// claimSlot renews the slot for its owner, or takes it if it is free. It agrees with model.Flow.Expired.
func (d declarer) claimSlot() {
	const isOwner, hasExpired = program.First, program.Second
	own, now := program.FieldOf(fingerprint), program.FieldOf(stamp)
	start := func(when program.Guard) []program.Update {
		return []program.Update{update(when, program.Low, program.Set, own), update(when, program.High, program.Sub, now, program.Const(1<<continuesBit))}
	}
	d.register(program.Register{Name: "flow_owner", Bits: 32, Signed: true, Pair: true, Accesses: []program.RegisterAccess{
		{Name: "flow_take_empty", Updates: start(program.Always), Result: high, ResultIsNew: true},
		{Name: "flow_take_idle", Updates: start(program.Always), Result: high, ResultIsNew: true},
		{
			Name: "flow_renew_or_take",
			Tests: []program.Test{
				{Left: low, Compare: "==", Right: own},
				{Left: now, Minus: high, Compare: ">", Right: program.Const(d.flow.TimeoutTicks())},
			},
			Updates: append(start(hasExpired), update(isOwner&^hasExpired, program.High, program.Set, now)),
			Result:  high, ResultIsNew: true, ResultWhen: isOwner | hasExpired,
		},
	}})
	d.Run(access("flow_take_empty", d.Field(claim, 2)), program.Is(slotWasUsed, 0))
	d.Run(access("flow_take_idle", claim), program.Is(slotWasUsed, 1), program.Is(slotWasIdle, 1))
	d.Run(access("flow_renew_or_take", claim), program.Is(slotWasUsed, 1), program.Is(slotWasIdle, 0))

	count := program.CountIn(d.Counter(NoSlotCounter, 1), program.Const(0))
	d.Run(program.Action{Name: "flow_count_no_slot", Ops: []program.Op{count}}, program.Is(claim, 0))
}

func (d declarer) countPlace() {
	d.register(program.Register{Name: "flow_packets_seen", Bits: 8, Accesses: []program.RegisterAccess{
		{Name: "flow_count_first", Updates: []program.Update{setLow(program.Const(1))}, Result: low, ResultIsNew: true},
		{
			Name:    "flow_count_next",
			Tests:   []program.Test{{Left: low, Compare: "<=", Right: program.Const(uint32(d.flow.Packets))}},
			Updates: []program.Update{update(program.First, program.Low, program.Add, low, program.Const(1))},
			Result:  low, ResultIsNew: true,
		},
	}})
	d.Run(access("flow_count_first", d.Field(Place, 8)), hasSlot, starts)
	d.Run(access("flow_count_next", Place), hasSlot, continues)
}

// direction returns the field (8 bits) that is 1 for a backward packet.
func (d declarer) direction() string {
	if d.declared(backward) {
		return backward
	}
	sent := program.FieldOf(sentHash)
	d.register(program.Register{Name: "flow_first_hash", Bits: 32, Accesses: []program.RegisterAccess{
		{Name: "flow_set_direction", Updates: []program.Update{setLow(sent)}},
		{
			Name: "flow_compare_direction", Tests: []program.Test{{Left: low, Compare: "!=", Right: sent}},
			Result: program.Const(1), ResultWhen: program.First,
		},
	}})
	d.Run(access("flow_set_direction", d.Field(backward, 8)), hasSlot, starts)
	d.Run(access("flow_compare_direction", backward), hasSlot, continues)
	return backward
}
