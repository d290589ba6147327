package link

import "sync/atomic"

// Changes records the moments at which a device may have rebooted or been written by someone else.
type Changes struct {
	count  *atomic.Uint64
	signal chan struct{}
}

// NewChanges returns a record with no change in it.
func NewChanges() Changes { return Changes{new(atomic.Uint64), make(chan struct{}, 1)} }

// Note counts a change without telling anybody yet.
func (c Changes) Note() { c.count.Add(1) }

// Signal counts a change and wakes the reader of C. Signals that nobody has read merge.
func (c Changes) Signal() {
	c.Note()
	select {
	case c.signal <- struct{}{}:
	default:
	}
}

// Count rises with every change.
func (c Changes) Count() uint64 { return c.count.Load() }

// C is the channel that Signal wakes.
func (c Changes) C() <-chan struct{} { return c.signal }
