package p4rt

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"coppice/compiler/program"
	"coppice/transport/device"
	"coppice/transport/p4rt/p4info"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
)

// binding is the program that the caller last saw, with the device's ids for it.
type binding struct {
	*wire.Schema
	annotation string
	// checked is the count of changes at which the device was known to run it.
	checked uint64
}

// Program implements device.Device. It asks the device on every call, and trusts no cookie.
func (c *Client) Program(ctx context.Context) (*program.Program, error) {
	c.binding.Lock()
	defer c.binding.Unlock()
	bound, err := c.fetch(ctx)
	if err != nil {
		return nil, err
	}
	c.bound.Store(bound)
	return bound.Program, nil
}

func (c *Client) fetch(ctx context.Context) (*binding, error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	checked := c.session.changes.Count()
	answer, err := c.api.GetForwardingPipelineConfig(ctx, &p4v1.GetForwardingPipelineConfigRequest{
		DeviceId: c.options.DeviceID, ResponseType: p4v1.GetForwardingPipelineConfigRequest_P4INFO_AND_COOKIE,
	})
	if err != nil {
		return nil, explain(err)
	}
	// The specification's answer for an empty device; PI's is an error.
	if proto.Size(answer.GetConfig().GetP4Info()) == 0 {
		return nil, device.ErrNoProgram
	}
	return bind(answer.Config.P4Info, c.bound.Load(), checked)
}

// bind reads the program that a P4Info carries, unless it is the known one.
func bind(info *p4info.P4Info, known *binding, checked uint64) (*binding, error) {
	annotation, err := wire.Annotation(info)
	if err != nil {
		return nil, err
	}
	var carried *program.Program
	if known != nil && known.annotation == annotation {
		carried = known.Program
	} else if carried, err = program.FromAnnotation(annotation); err != nil {
		return nil, fmt.Errorf("%w: %w", device.ErrForeignProgram, err)
	}
	schema, err := wire.Bind(carried, info)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", device.ErrForeignProgram, err)
	}
	return &binding{schema, annotation, checked}, nil
}

// schema returns the ids to use. After a change it first makes sure that the
// program is the same, since another one may give the same ids to other tables.
func (c *Client) schema(ctx context.Context) (*wire.Schema, error) {
	c.binding.Lock()
	defer c.binding.Unlock()
	known := c.bound.Load()
	if known != nil && known.checked == c.session.changes.Count() {
		return known.Schema, nil
	}
	bound, err := c.fetch(ctx)
	if err != nil {
		return nil, err
	}
	if known != nil && bound.Program != known.Program {
		return nil, device.ErrProgramChanged
	}
	c.bound.Store(bound)
	return bound.Schema, nil
}

// Load implements device.Device, by VERIFY_AND_COMMIT: the one action that means the same on every server.
func (c *Client) Load(ctx context.Context, pipeline device.Pipeline) error {
	config, err := pack(pipeline, c.options.Target)
	if err != nil {
		return err
	}
	now, err := c.primary(ctx)
	if err != nil {
		return err
	}
	c.binding.Lock()
	defer c.binding.Unlock()
	bound, err := bind(config.P4Info, nil, c.session.changes.Count())
	if err != nil {
		return fmt.Errorf("the pipeline cannot be loaded: %s", err) // not the device's fault, so not matchable
	}
	if bound.Program.Hash() != pipeline.Program.Hash() {
		return errors.New("the pipeline's files were compiled from another program")
	}
	bound.Program = pipeline.Program
	sum := sha256.Sum256([]byte(bound.annotation))
	config.Cookie = &p4v1.ForwardingPipelineConfig_Cookie{Cookie: binary.BigEndian.Uint64(sum[:])}

	ctx, cancel := context.WithTimeout(ctx, c.options.LoadTimeout)
	defer cancel()
	_, err = c.api.SetForwardingPipelineConfig(ctx, &p4v1.SetForwardingPipelineConfigRequest{
		DeviceId: c.options.DeviceID, Role: c.options.Role, ElectionId: now.election,
		Action: p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_COMMIT, Config: config,
	})
	if err != nil {
		c.session.changes.Note() // the device may now run either program, or none
		return fmt.Errorf("loading the program: %w", explain(err))
	}
	c.bound.Store(bound)
	return nil
}
