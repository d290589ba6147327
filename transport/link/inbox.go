package link

import "sync/atomic"

// Inbox holds what a device sends unasked. It takes no memory and keeps nothing until somebody opens it.
type Inbox[T any] struct {
	queue atomic.Pointer[chan T]
}

// Open returns the channel, the same one on every call.
func (i *Inbox[T]) Open() <-chan T {
	if i.queue.Load() == nil {
		queue := make(chan T, 4096)
		i.queue.CompareAndSwap(nil, &queue)
	}
	return *i.queue.Load()
}

// Put drops the item if the reader has fallen behind, so that a flood cannot hold up the stream.
func (i *Inbox[T]) Put(item T) {
	if queue := i.queue.Load(); queue != nil {
		select {
		case *queue <- item:
		default:
		}
	}
}
