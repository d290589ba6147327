//go:build !linux

package wire

import (
	"errors"
	"os"
)

type socket struct {
	name string
	file *os.File
}

func openSocket(string) (*socket, error) { return nil, errors.New("interfaces need Linux") }

func (*socket) receive() ([]byte, offload, error) { return nil, offload{}, errors.ErrUnsupported }

func (*socket) send([]byte, offload) error { return errors.ErrUnsupported }
