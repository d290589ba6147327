// Package wire connects a simulated switch's ports to Linux network interfaces.
package wire

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"coppice/simulator"
	"coppice/traffic/packet"
)

// Ports is a set of open interfaces.
type Ports struct {
	// Received and Sent count frames; Unsent counts those for a port that is missing or refused them.
	Received, Sent, Unsent atomic.Uint64

	sockets map[uint32]*socket
	log     *slog.Logger
	closed  atomic.Bool
}

// Open takes every frame of the named interfaces, by port number. It needs CAP_NET_RAW.
func Open(interfaces map[uint32]string, log *slog.Logger) (*Ports, error) {
	p := &Ports{sockets: map[uint32]*socket{}, log: log}
	for port, name := range interfaces {
		s, err := openSocket(name)
		if errors.Is(err, os.ErrPermission) {
			err = fmt.Errorf("%w; run as root or with CAP_NET_RAW", err)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("interface %q: %w", name, err), p.Close())
		}
		p.sockets[port] = s
	}
	return p, nil
}

// Run passes frames through a switch until Close.
func (p *Ports) Run(process func(simulator.Input, *simulator.Output) error) {
	var readers sync.WaitGroup
	for port, s := range p.sockets {
		readers.Go(func() { p.serve(port, s, process) })
	}
	readers.Wait()
}

func (p *Ports) serve(port uint32, s *socket, process func(simulator.Input, *simulator.Output) error) {
	var out simulator.Output
	var warnOnce sync.Once
	for {
		frame, pending, err := s.receive()
		switch {
		case p.closed.Load():
			return
		case errors.Is(err, syscall.ENETDOWN):
			p.log.Warn("link is down", "interface", s.name)
			continue
		case err != nil:
			p.log.Warn("lost a frame", "interface", s.name, "error", err)
			continue
		case pending.merged():
			warnOnce.Do(func() {
				p.log.Warn("the kernel merges packets, so the model sees them as one; turn off gro here, and tso and gso at the sender, with ethtool -K", "interface", s.name)
			})
		}
		p.Received.Add(1)
		in := simulator.Input{Frame: frame, Port: port, Time: packet.Ticks(time.Now().UnixNano())}
		if process(in, &out) == nil && !out.Dropped {
			p.send(out.Port, out.Frame, pending.moved(len(out.Frame)-len(frame)))
		}
	}
}

// Transmit sends a frame from a port.
func (p *Ports) Transmit(port uint32, frame []byte) { p.send(port, frame, offload{}) }

func (p *Ports) send(port uint32, frame []byte, pending offload) {
	if s := p.sockets[port]; s != nil && s.send(frame, pending) == nil {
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
	for _, s := range p.sockets {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
