package server

import (
	"net"
	"sync"
)

// connections is the set of open connections, kept so that they can be broken.
type connections struct {
	open sync.Map
}

func (c *connections) watch(listener net.Listener) net.Listener { return watchedListener{listener, c} }

func (c *connections) closeAll() {
	for conn := range c.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

type watchedListener struct {
	net.Listener
	set *connections
}

func (l watchedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{conn, l.set}
	l.set.open.Store(watched, nil)
	return watched, nil
}

type watchedConn struct {
	net.Conn
	set *connections
}

func (c *watchedConn) Close() error {
	c.set.open.Delete(c)
	return c.Conn.Close()
}
