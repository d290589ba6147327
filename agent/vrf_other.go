//go:build !linux

package agent

import (
	"errors"
	"net"
)

func vrfDialer(string) (*net.Dialer, error) { return nil, errors.New("only Linux has VRFs") }
