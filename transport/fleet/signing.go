package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nats-io/nkeys"
)

// MaxInstructionBytes keeps a signed instruction within a NATS server's default payload.
const MaxInstructionBytes = 900 << 10

// signingContext keeps a signature from being valid for anything else that the key signs.
const signingContext = "coppice instruction 1\n"

// envelope is an instruction as it is stored.
type envelope struct {
	Version     int             `json:"version"`
	Key         string          `json:"key,omitempty"`
	Signature   []byte          `json:"signature,omitempty"`
	Instruction json.RawMessage `json:"instruction"`
}

// Key signs instructions. It is an Ed25519 key in the text form of NATS nkeys.
type Key struct {
	pair nkeys.KeyPair
	// Public is what switches are told to trust.
	Public string
}

// NewKey makes a key, and returns it with the secret text that ParseKey reads.
func NewKey() (*Key, []byte, error) {
	pair, err := nkeys.CreateOperator()
	if err != nil {
		return nil, nil, err
	}
	secret, err := pair.Seed()
	if err != nil {
		return nil, nil, err
	}
	key, err := ParseKey(secret)
	return key, secret, err
}

// ParseKey reads a key's secret text.
func ParseKey(secret []byte) (*Key, error) {
	pair, err := nkeys.FromSeed(bytes.TrimSpace(secret))
	if err != nil {
		return nil, fmt.Errorf("not a secret key from coppice keygen: %w", err)
	}
	public, err := pair.PublicKey()
	return &Key{pair, public}, err
}

// Seal encodes an instruction and signs it. A nil key leaves it unsigned.
func Seal(instruction *Instruction, key *Key) ([]byte, error) {
	body, err := json.Marshal(instruction)
	if err != nil {
		return nil, err
	}
	sealed := envelope{Version: Version, Instruction: body}
	if key != nil {
		sealed.Key = key.Public
		if sealed.Signature, err = key.pair.Sign(append([]byte(signingContext), body...)); err != nil {
			return nil, err
		}
	}
	data, err := json.Marshal(sealed)
	if len(data) > MaxInstructionBytes {
		return nil, fmt.Errorf("the fleet's rules take %d bytes, over the limit of %d; address switches by label", len(data), MaxInstructionBytes)
	}
	return data, err
}

// Trust says whose instructions count.
type Trust struct {
	// Keys are public keys. Listing an old and a new one rotates them.
	Keys []string `toml:"keys"`
	// AllowUnsigned accepts an instruction from anyone who can write to the server.
	AllowUnsigned bool `toml:"allow_unsigned"`
}

// Check reports a key that is mistyped or not public.
func (t Trust) Check() error {
	for i, key := range t.Keys {
		if !nkeys.IsValidPublicKey(key) {
			return fmt.Errorf("trusted key %d is not a public key from coppice keygen (56 characters, starting with O)", i+1)
		}
	}
	return nil
}

// Open decodes a sealed instruction and verifies it for a fleet. Its error is
// a Problem. With an error, any instruction returned is only a claim, good for messages.
func (t Trust) Open(data []byte, fleet string) (*Instruction, error) {
	if len(data) > MaxInstructionBytes {
		return nil, refusal(Oversized, "the instruction has %d bytes, over the limit of %d", len(data), MaxInstructionBytes)
	}
	var sealed envelope
	if err := json.Unmarshal(data, &sealed); err != nil {
		return nil, refusal(Malformed, "the instruction cannot be read: %v", err)
	}
	if sealed.Version != Version {
		return nil, refusal(Malformed, "the instruction has format %d; this program reads format %d", sealed.Version, Version)
	}
	// An unknown field may be a restriction, which must not be ignored.
	decoder := json.NewDecoder(bytes.NewReader(sealed.Instruction))
	decoder.DisallowUnknownFields()
	instruction := new(Instruction)
	unreadable := decoder.Decode(instruction)
	if err := t.verify(sealed); err != nil {
		return instruction, err
	}
	if unreadable != nil {
		return instruction, refusal(Malformed, "the instruction cannot be read: %v", unreadable)
	}
	if instruction.Fleet != fleet {
		return instruction, refusal(WrongFleet, "the instruction is meant for the switches of fleet %.64q, not %q", instruction.Fleet, fleet)
	}
	return instruction, nil
}

func (t Trust) verify(sealed envelope) error {
	switch {
	case t.AllowUnsigned && !slices.Contains(t.Keys, sealed.Key):
		return nil
	case sealed.Key == "":
		return refusal(Unsigned, "the instruction is not signed")
	case !slices.Contains(t.Keys, sealed.Key):
		return refusal(UnknownKey, "the instruction is signed by %.56q, which is not a trusted key", sealed.Key)
	}
	key, err := nkeys.FromPublicKey(sealed.Key)
	if err != nil || key.Verify(append([]byte(signingContext), sealed.Instruction...), sealed.Signature) != nil {
		return refusal(Tampered, "the instruction does not match its signature")
	}
	return nil
}
