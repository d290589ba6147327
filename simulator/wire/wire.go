// Package wire connects a simulated switch's ports to Linux network interfaces.
package wire

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"coppice/simulator"
	"coppice/traffic/packet"
	"coppice/traffic/rawport"
)

// Ports is a set of open interfaces.
type Ports struct {
	// Received and Sent count frames; Unsent counts those for a port that is missing or refused them.
	Received, Sent, Unsent atomic.Uint64

	names  map[uint32]string
	links  map[uint32]*rawport.Forwarder
	log    *slog.Logger
	closed atomic.Bool
}

// Open takes every frame of the named interfaces, by port number. It needs CAP_NET_RAW.
func Open(interfaces map[uint32]string, log *slog.Logger) (*Ports, error) {
	p := &Ports{names: interfaces, links: map[uint32]*rawport.Forwarder{}, log: log}
	for port, name := range interfaces {
		link, err := rawport.OpenForwarder(name)
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		p.links[port] = link
	}
	return p, nil
}

// Run passes frames through a switch until Close.
func (p *Ports) Run(process func(simulator.Input, *simulator.Output) error) {
	var readers sync.WaitGroup
	for port := range p.links {
		readers.Go(func() { p.serve(port, process) })
	}
	readers.Wait()
}

func (p *Ports) serve(port uint32, process func(simulator.Input, *simulator.Output) error) {
	var out simulator.Output
	log, warned := p.log.With("interface", p.names[port]), false
	for {
		frame, pending, err := p.links[port].Read()
		switch {
		case p.closed.Load():
			return
		case err != nil:
			log.Warn("cannot receive; still trying", "error", err)
			continue
		case pending.Merged() && !warned:
			warned = true
			log.Warn("the kernel merges packets, so the model sees them as one; turn off gro here, and tso and gso at the sender, with ethtool -K")
		}
		p.Received.Add(1)
		in := simulator.Input{Frame: frame, Port: port, Time: packet.Ticks(time.Now().UnixNano())}
		if process(in, &out) != nil || out.Dropped {
			continue
		}
		p.send(out.Port, out.Frame, pending.Moved(len(out.Frame)-len(frame)))
	}
}

// Transmit sends a frame from a port.
func (p *Ports) Transmit(port uint32, frame []byte) { p.send(port, frame, rawport.Offload{}) }

func (p *Ports) send(port uint32, frame []byte, pending rawport.Offload) {
	if link := p.links[port]; link != nil && link.Write(frame, pending) == nil {
		p.Sent.Add(1)
	} else {
		p.Unsent.Add(1)
	}
}

// Close releases the interfaces, and ends Run.
func (p *Ports) Close() (err error) {
	if p.closed.Swap(true) {
		return nil
	}
	for _, link := range p.links {
		err = errors.Join(err, link.Close())
	}
	return err
}
