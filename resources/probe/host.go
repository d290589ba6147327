package probe

import (
	"errors"
	"os"

	"coppice/compiler/p4c"
	"coppice/resources"
	"coppice/templates"
)

// Hooks reads which hooks an operator's host program declares.
func Hooks(path string) ([]templates.Hook, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return templates.HooksOf(text)
}

// FromHost is what the compiler's report on a host program leaves free. BMv2 has no report, and no limit.
func FromHost(report *p4c.Report, chip resources.Chip) (Reading, error) {
	if report == nil {
		return Reading{}, nil
	}
	free, hasRoom := report.Free(chip)
	if !hasRoom {
		return Reading{}, errors.New("the host program leaves no stage free")
	}
	return Reading{"compiler's report on the host", free}, nil
}
