package traffic

import "errors"

// FlowRecord describes a whole flow of a capture.
type FlowRecord struct{}

func (d *Dataset) readCaptures([]string, string, []*labeller) error {
	return errors.New("rows from captures are not built yet")
}
