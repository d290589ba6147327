// Package natstest runs NATS servers on loopback, for tests and the demo. The agent must not import it.
package natstest

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Server is a JetStream server inside this process.
type Server struct {
	options *server.Options
	running *server.Server
}

// Start runs a server on a free port, with its streams in dir. A configuration file is optional.
func Start(dir, configFile string) (*Server, error) {
	options := &server.Options{}
	if configFile != "" {
		if err := options.ProcessConfigFile(configFile); err != nil {
			return nil, err
		}
	}
	options.Host, options.Port = "127.0.0.1", server.RANDOM_PORT
	options.JetStream, options.StoreDir = true, dir
	options.NoLog, options.NoSigs = true, true
	// Streams reserve their limits, which must not depend on how full the disk is.
	options.JetStreamMaxStore = 1 << 40
	s := &Server{options: options}
	return s, s.Restart()
}

// New runs a server until the test ends.
func New(tb testing.TB) *Server {
	tb.Helper()
	s, err := Start(tb.TempDir(), "")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Stop)
	return s
}

// URL is the server's address. It stays the same across restarts.
func (s *Server) URL() string { return s.running.ClientURL() }

// Stop shuts the server down.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
	}
}

// Restart stops the server if it runs, and starts it on the same port with the same streams.
func (s *Server) Restart() error {
	s.Stop()
	running, err := server.NewServer(s.options.Clone())
	if err != nil {
		return err
	}
	s.running = running
	running.Start()
	if !running.ReadyForConnections(time.Minute) {
		s.Stop()
		return errors.New("the embedded NATS server did not start")
	}
	s.options.Port = running.Addr().(*net.TCPAddr).Port
	return nil
}
