package resources

import (
	"fmt"
	"slices"

	"coppice/compiler/program"
)

// gatewayBits is what one condition can compare with constants.
const gatewayBits = 44

// checkOperations refuses what Tofino cannot do at any size.
func (p *placer) checkOperations() error {
	if bytes := p.wordBytes(p.Digest); bytes > DigestBytes {
		return unsupported("", "a digest of %d bytes is over %d", bytes, DigestBytes)
	}
	for i := range p.Registers {
		if err := p.checkRegister(&p.Registers[i]); err != nil {
			return err
		}
	}
	for i := range p.units {
		if err := p.checkStep(i); err != nil {
			return err
		}
	}
	return nil
}

func (p *placer) checkStep(at int) error {
	u := &p.units[at]
	name := u.Step.Name()
	tested := 0
	for _, condition := range u.When {
		tested += p.width(condition.Field)
	}
	switch {
	case tested > gatewayBits:
		return unsupported(name, "its conditions test %d bits, and a gateway %d", tested, gatewayBits)
	case len(u.registers) > 1:
		return unsupported(name, "a step can touch only one register")
	}
	for i := range p.units[:u.chain] {
		if register := u.sharedRegister(&p.units[i]); register != nil {
			return unsupported(name, "register %s is touched twice in a round; steps that share it must be consecutive, with conditions that contradict", register.Name)
		}
	}
	if err := p.checkTable(u.table); err != nil {
		return err
	}
	for action := range u.Runs(u.table) {
		if err := p.checkAction(p.actions[action]); err != nil {
			return err
		}
	}
	return nil
}

func (p *placer) checkTable(table *program.Table) error {
	if table == nil {
		return nil
	}
	for _, key := range table.Keys {
		if key.Kind == program.Range && p.width(key.Field) > MaxRangeBits {
			return unsupported(table.Name, "the range on %s is wider than %d bits", key.Field.Name, MaxRangeBits)
		}
	}
	if table.Default != "" && len(table.Keys) > 0 && slices.ContainsFunc(p.actions[table.Default].Ops, usesHashUnit) {
		return unsupported(table.Name, "a miss cannot hash, or take a cell's index from a field")
	}
	return nil
}

func hashes(kind program.OpKind) bool { return kind == program.CRC16 || kind == program.CRC32 }

func usesHashUnit(op program.Op) bool {
	return hashes(op.Kind) || op.Object != "" && op.Args[0].Field.Name != ""
}

func (p *placer) checkAction(action *program.Action) error {
	var hashBits, accesses int
	var counted *program.Operand
	for i := range action.Ops {
		op := &action.Ops[i]
		switch {
		case hashes(op.Kind):
			hashBits += p.width(op.Dst)
		case op.Kind == program.Access:
			accesses++
		case op.Kind == program.Count && counted != nil && *counted != op.Args[0]:
			return unsupported(action.Name, "an action's counters must share one index")
		case op.Kind == program.Count:
			counted = &op.Args[0]
		default:
			if reason := p.refusal(op); reason != "" {
				return unsupported(action.Name, "%s", reason)
			}
		}
	}
	if hashBits > 32 || accesses > 1 {
		return unsupported(action.Name, "an action can compute 32 bits of hash and make one register access")
	}
	return nil
}

// refusal says why no ALU can do an operation, or is empty.
func (p *placer) refusal(op *program.Op) string {
	if op.Kind == program.Set {
		return ""
	}
	left, right := &op.Args[0], &op.Args[1]
	bitwise := op.Kind == program.And || op.Kind == program.Or || op.Kind == program.Xor
	switch {
	case op.Kind == program.Mul:
		return "it multiplies"
	case left.Field.Name == "" && right.Field.Name == "":
		return "an operation takes at most one parameter or constant"
	case shifts(op.Kind) && (right.Field.Name != "" || right.Param != ""):
		return "it shifts by a variable amount"
	case (op.Kind == program.Sub || op.Kind == program.SatSub) && right.Param != "":
		return "it subtracts a parameter"
	case !bitwise && (op.Dst.Bits > 0 || left.Field.Bits > 0 || right.Field.Bits > 0):
		return "it does arithmetic on part of a field"
	case NeedsWholeContainer(op.Kind) && !slices.Contains([]int{8, 16, 32}, p.width(op.Dst)):
		return "it saturates or compares a field that is not 8, 16 or 32 bits wide"
	}
	return ""
}

// NeedsWholeContainer reports whether an operation works only on fields that each fill one PHV container.
func NeedsWholeContainer(kind program.OpKind) bool {
	return kind == program.SatAdd || kind == program.SatSub || kind == program.Min || kind == program.Max
}

func (p *placer) checkRegister(register *program.Register) error {
	var fields []program.Ref
	for i := range register.Accesses {
		for _, operand := range register.Accesses[i].Operands() {
			if operand.Field.Name != "" && !slices.Contains(fields, operand.Field) {
				fields = append(fields, operand.Field)
			}
		}
	}
	if len(register.Accesses) > 4 || len(fields) > 2 {
		return unsupported(register.Name, "a register has at most four accesses, which together read two fields")
	}
	var cost Cost
	if addRegister(&cost, register); cost.SRAMBlocks > p.chip.RegisterBlocks {
		return &FitError{register.Name, SRAM, fmt.Sprintf("a register holds at most %d blocks", p.chip.RegisterBlocks-1)}
	}
	return nil
}
