// Package recordtest records a client's exchange with a real device and plays it back,
// so that tests without the device hold the client to the same bytes.
package recordtest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"

	"github.com/google/renameio/v2"

	"coppice/transport/device"
)

// Recording is what was asked of a device, and all that passed on the wire.
type Recording struct {
	// Device says what answered.
	Device string
	// Writes fill the loaded program, and Counters is what the simulator counted of the traffic that followed.
	Writes   []device.Write
	Counters [][]uint64
	Calls    []*Call
}

// Call is one RPC.
type Call struct {
	Method   string
	Messages []Message
	// Status is the encoded status that ended the call. Open is set if the client ended it.
	Status []byte
	Open   bool
}

// Message is an encoded request or response.
type Message struct {
	FromDevice bool
	Bytes      []byte
}

// Load reads a recording.
func Load(path string) (*Recording, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	recording := new(Recording)
	return recording, json.NewDecoder(text).Decode(recording)
}

// Save writes the recording as JSON in gzip.
func (r *Recording) Save(path string) error {
	var packed bytes.Buffer
	text := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(text).Encode(r), text.Close()); err != nil {
		return err
	}
	return renameio.WriteFile(path, packed.Bytes(), 0o644)
}
