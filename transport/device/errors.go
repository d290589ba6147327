package device

import (
	"errors"
	"fmt"

	"coppice/compiler/program"
)

var (
	// ErrUnreachable means that the device did not answer. Trying again may help.
	ErrUnreachable = errors.New("the device does not answer")
	// ErrProgramChanged means that the device no longer runs the program that Program or Load last saw.
	ErrProgramChanged = errors.New("the device's program has changed")
)

// Refusal is one write that a device did not apply.
type Refusal struct {
	// Index is the write's place in the call to Write.
	Index int
	// Table is the table's index in the program, and TableName its name there.
	Table     int
	TableName string
	// Err wraps ErrTableFull if that is the cause.
	Err error
}

// WriteError lists the refusals of the first batch that had any. Later batches were not sent.
type WriteError struct {
	Refusals []Refusal
}

// Refuse records that a write failed.
func (e *WriteError) Refuse(p *program.Program, index int, write Write, cause error) {
	e.Refusals = append(e.Refusals, Refusal{index, write.Table, p.Tables[write.Table].Name, cause})
}

func (e *WriteError) Error() string {
	first := e.Refusals[0]
	if len(e.Refusals) == 1 {
		return fmt.Sprintf("the device refused a write to table %s: %v", first.TableName, first.Err)
	}
	return fmt.Sprintf("the device refused %d writes, the first to table %s: %v", len(e.Refusals), first.TableName, first.Err)
}

// Unwrap lets errors.Is find the cause of any refusal.
func (e *WriteError) Unwrap() []error {
	causes := make([]error, len(e.Refusals))
	for i, refusal := range e.Refusals {
		causes[i] = refusal.Err
	}
	return causes
}
