package p4rt

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"google.golang.org/protobuf/proto"

	"coppice/compiler/program"
	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt/p4info"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
)

type description = link.Description[wire.Schema]

// Program implements device.Device.
func (c *Client) Program(ctx context.Context) (*program.Program, error) { return c.binder.Program(ctx) }

func (c *Client) fetch(ctx context.Context) (description, error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	answer, err := c.api.GetForwardingPipelineConfig(ctx, &p4v1.GetForwardingPipelineConfigRequest{
		DeviceId: c.options.DeviceID, ResponseType: p4v1.GetForwardingPipelineConfigRequest_P4INFO_AND_COOKIE,
	})
	if err != nil {
		return description{}, explain(err)
	}
	// The specification's answer for an empty device; PI's is an error.
	if proto.Size(answer.GetConfig().GetP4Info()) == 0 {
		return description{}, device.ErrNoProgram
	}
	if found := c.describe(answer.Config.P4Info); found.Annotation != "" {
		return found, nil
	}
	return description{}, device.ErrForeignProgram
}

func (c *Client) describe(info *p4info.P4Info) description {
	return description{
		Annotation: wire.Annotation(info),
		Bind: func(p *program.Program) (*wire.Schema, error) {
			schema, err := wire.Bind(p, info)
			if err == nil && c.options.Target == SDE {
				err = schema.CheckWidened()
			}
			return schema, err
		},
	}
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
	compiled := c.describe(config.P4Info)
	sum := sha256.Sum256([]byte(compiled.Annotation))
	config.Cookie = &p4v1.ForwardingPipelineConfig_Cookie{Cookie: binary.BigEndian.Uint64(sum[:])}
	return c.binder.Load(pipeline.Program, compiled, func() error {
		ctx, cancel := context.WithTimeout(ctx, c.options.LoadTimeout)
		defer cancel()
		_, err := c.api.SetForwardingPipelineConfig(ctx, &p4v1.SetForwardingPipelineConfigRequest{
			DeviceId: c.options.DeviceID, Role: c.options.Role, ElectionId: now.election,
			Action: p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_COMMIT, Config: config,
		})
		return explain(err)
	})
}
