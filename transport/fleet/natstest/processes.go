package natstest

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

// Processes is one or more nats-server processes, which can be killed.
type Processes struct {
	tb      testing.TB
	program string
	servers []*process
}

type process struct {
	name, url string
	arguments []string
	running   *exec.Cmd
}

// Cluster runs servers until the test ends: the nats-server on PATH or, without one, that of go.mod.
// A cluster's JetStream answers only some seconds later, once it has a leader.
func Cluster(tb testing.TB, size int) *Processes {
	c := &Processes{tb: tb, program: serverProgram(tb)}
	ports := freePorts(tb, 2*size)
	var routes []string
	for _, port := range ports[size:] {
		routes = append(routes, "nats://127.0.0.1:"+port)
	}
	for i, port := range ports[:size] {
		p := &process{name: fmt.Sprint("server", i), url: "nats://127.0.0.1:" + port}
		p.arguments = []string{"--name", p.name, "--addr", "127.0.0.1", "--port", port, "--jetstream", "--store_dir", tb.TempDir()}
		if size > 1 {
			p.arguments = append(p.arguments, "--cluster_name", "test", "--cluster", routes[i], "--routes", strings.Join(routes, ","))
		}
		c.servers = append(c.servers, p)
	}
	tb.Cleanup(c.KillAll)
	c.StartAll()
	return c
}

func serverProgram(tb testing.TB) string {
	if path, err := exec.LookPath("nats-server"); err == nil {
		return path
	}
	path := filepath.Join(tb.TempDir(), "nats-server")
	if output, err := exec.Command("go", "build", "-o", path, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		tb.Fatalf("building nats-server: %v\n%s", err, output)
	}
	return path
}

// freePorts stays below the kernel's range for outgoing connections, one of which could take a port while its server is down.
func freePorts(tb testing.TB, count int) (ports []string) {
	for port := 10_000 + time.Now().Nanosecond()%20_000; len(ports) < count; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer listener.Close()
			ports = append(ports, fmt.Sprint(port))
		} else if port > 32_000 {
			tb.Fatal(err)
		}
	}
	return ports
}

// Len is the number of servers.
func (c *Processes) Len() int { return len(c.servers) }

// URL lists all the servers.
func (c *Processes) URL() string {
	var urls []string
	for _, p := range c.servers {
		urls = append(urls, p.url)
	}
	return strings.Join(urls, ",")
}

// StartAll starts the servers that are down, with the streams that they had, and waits until they take connections.
func (c *Processes) StartAll() {
	for _, p := range c.servers {
		if p.running == nil {
			command := exec.Command(c.program, p.arguments...)
			if err := command.Start(); err != nil {
				c.tb.Fatal(err)
			}
			p.running = command
		}
	}
	for _, p := range c.servers {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			conn, err := nats.Connect(p.url)
			if err == nil {
				conn.Close()
				break
			}
			if time.Now().After(deadline) {
				c.tb.Fatalf("%s did not start: %v", p.name, err)
			}
		}
	}
}

// KillNamed kills the server with that name, as JetStream reports it.
func (c *Processes) KillNamed(name string) {
	for _, p := range c.servers {
		if p.name == name && p.running != nil {
			_ = p.running.Process.Kill()
			_ = p.running.Wait()
			p.running = nil
		}
	}
}

// KillAll kills every server.
func (c *Processes) KillAll() {
	for _, p := range c.servers {
		c.KillNamed(p.name)
	}
}
