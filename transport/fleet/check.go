package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Check connects once as a switch and verifies the stored instruction. It
// writes nothing. Its error says what to do.
func Check(ctx context.Context, config LinkConfig) error {
	link, err := newLink(config)
	if err != nil {
		return err
	}
	if len(config.Trust.Keys) == 0 && !config.Trust.AllowUnsigned {
		return errors.New("no key is trusted, so every instruction would be refused; list the public key from coppice keygen")
	}
	conn, err := config.dial(link.clientOptions()...)
	if err != nil {
		return fmt.Errorf("%w; check the server's address, the credentials and the TLS files", err)
	}
	defer conn.Close()
	client, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2)
	defer cancel()
	data, err := link.space.readInstruction(ctx, client)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return ErrNoFleet
	case err != nil:
		return fmt.Errorf("%w; the credentials must be those of the switch named %q, with the permissions that coppice permissions prints",
			cmp.Or(conn.LastError(), err), config.Name)
	case len(data) == 0:
		return nil
	}
	_, err = config.Trust.Open(data, string(link.space))
	if problem, ok := errors.AsType[Problem](err); ok {
		return fmt.Errorf("%w; %s", err, problem.Advice)
	}
	return nil
}
