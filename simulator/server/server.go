// Package server puts the simulator behind P4Runtime. It is as strict as the
// specification, and can take on the habits of the real servers instead.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"coppice/simulator"
	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/rawproto"
)

// DefaultCPUPort is the port of packet-outs and packet-ins, as BMv2 is usually started.
const DefaultCPUPort = 255

// Options says what kind of server to be. The zero value follows the specification.
type Options struct {
	// Switch is a new one if nil. The server takes its digests.
	Switch   *simulator.Switch
	DeviceID uint64
	Quirks   Quirks
	// CPUPort is DefaultCPUPort if zero.
	CPUPort uint32
	// Transmit gets the packet-outs that leave by another port. The frame lasts until it returns.
	Transmit func(port uint32, frame []byte)
	// TLS is nil for plain connections.
	TLS *tls.Config
	// BeforeWrite runs before each table write, and refuses it by returning an error.
	// It must not call the server's methods.
	BeforeWrite func(device.Write) error
}

// Server is one simulated device.
type Server struct {
	options Options
	grpc    *grpc.Server
	memory  func() *bufconn.Listener
	conns   connections
	arbiter atomic.Pointer[arbiter]
	digests digests
	writes  atomic.Uint64

	// mu serialises writes, reads and pipeline changes.
	mu             sync.Mutex
	running, saved *pipeline
	// stuck is set after a reconciliation that failed as PI's does.
	stuck bool
}

// New returns a server with no program, which listens nowhere yet.
func New(options Options) *Server {
	if options.Switch == nil {
		options.Switch = simulator.New(simulator.Options{})
	}
	options.CPUPort = cmp.Or(options.CPUPort, DefaultCPUPort)
	settings := []grpc.ServerOption{grpc.MaxRecvMsgSize(link.MaxMessage), grpc.WaitForHandlers(true), grpc.ForceServerCodecV2(rawproto.Codec)}
	if options.TLS != nil {
		settings = append(settings, grpc.Creds(credentials.NewTLS(options.TLS)))
	}
	s := &Server{options: options, grpc: grpc.NewServer(settings...)}
	s.arbiter.Store(newArbiter(options))
	s.grpc.RegisterService(serviceWithRawWrites(), service{Server: s})
	s.memory = sync.OnceValue(func() *bufconn.Listener {
		listener := bufconn.Listen(32 << 10)
		go func() { _ = s.Serve(listener) }() // a listener in memory cannot fail
		return listener
	})
	options.Switch.OnDigest(s.sendDigest)
	return s
}

// service keeps the RPCs out of the Server's own methods.
type service struct {
	*Server
	p4v1.UnimplementedP4RuntimeServer
}

// serviceWithRawWrites is the P4Runtime service, but that a Write arrives undecoded.
func serviceWithRawWrites() *grpc.ServiceDesc {
	description := p4v1.Service()
	for i, method := range description.Methods {
		if method.MethodName != "Write" {
			continue
		}
		description.Methods[i].Handler = func(s any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			request := new(rawproto.Message)
			if err := decode(request); err != nil {
				return nil, err
			}
			return new(p4v1.WriteResponse), s.(service).write(rawproto.Encoded(request))
		}
	}
	return &description
}

func (service) Capabilities(context.Context, *p4v1.CapabilitiesRequest) (*p4v1.CapabilitiesResponse, error) {
	return &p4v1.CapabilitiesResponse{P4RuntimeApiVersion: "1.4.1" + p4rt.SimulatorMark}, nil
}

// Switch returns the switch behind the server.
func (s *Server) Switch() *simulator.Switch { return s.options.Switch }

// Writes counts the table writes that were applied.
func (s *Server) Writes() uint64 { return s.writes.Load() }

// Serve answers on a listener until Close, and then returns nil. It may run on several at once.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.grpc.Serve(s.conns.watch(listener)); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Dial connects to the server in memory, whatever the address. It is a link.Options.Dialer.
func (s *Server) Dial(ctx context.Context, _ string) (net.Conn, error) {
	return s.memory().DialContext(ctx)
}

// Close stops the server. The switch goes on running.
func (s *Server) Close() { s.grpc.Stop() }

// Disconnect breaks every connection, as a fault in the network would.
func (s *Server) Disconnect() { s.conns.closeAll() }

// Reboot breaks every connection and forgets all state. With Quirks.KeepsPipeline
// the program and its cookie come back, without entries.
func (s *Server) Reboot() {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.current()
	s.commit(nil)
	if before != nil && s.options.Quirks.KeepsPipeline {
		again, _ := s.prepare(before.config) // nil for a foreign program
		s.commit(again)
	}
	s.arbiter.Store(newArbiter(s.options))
	s.conns.closeAll()
}

// Process runs a packet through the switch, and makes it a packet-in if it leaves by the CPU port.
func (s *Server) Process(in simulator.Input, out *simulator.Output) error {
	err := s.options.Switch.Process(in, out)
	if err == nil && !out.Dropped && out.Port == s.options.CPUPort {
		s.arbiter.Load().toPrimaries(packetIn(out.Frame))
	}
	return err
}

func (s *Server) checkDevice(id uint64) error {
	if id != s.options.DeviceID {
		return status.Errorf(codes.NotFound, "this is device %d, not %d", s.options.DeviceID, id)
	}
	return nil
}

func (s *Server) checkPrimary(id uint64, role string, election *p4v1.Uint128) error {
	if err := s.checkDevice(id); err != nil {
		return err
	}
	if !s.arbiter.Load().isPrimary(role, election) {
		return status.Error(codes.PermissionDenied, "not the primary")
	}
	return nil
}
