package bfrt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"coppice/compiler/program"
	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/device"
	"coppice/transport/link"
)

type description = link.Description[schema]

// noProgram is the name under which a driver without a program offers its fixed tables.
const noProgram = "$SHARED"

// Program implements device.Device.
func (c *Client) Program(ctx context.Context) (*program.Program, error) { return c.binder.Program(ctx) }

// programs returns the P4 programs on the device, and notes the driver's fixed tables.
func (c *Client) programs(ctx context.Context) ([]*bfrtpb.ForwardingPipelineConfig, error) {
	var answer *bfrtpb.GetForwardingPipelineConfigResponse
	epoch := c.session.Epoch()
	err := c.call(ctx, func(ctx context.Context) (err error) {
		answer, err = c.api.GetForwardingPipelineConfig(ctx, &bfrtpb.GetForwardingPipelineConfigRequest{DeviceId: c.options.DeviceID, ClientId: c.options.ClientID})
		return err
	})
	if err != nil {
		return nil, explain(err)
	}
	configs := slices.DeleteFunc(answer.Config, func(config *bfrtpb.ForwardingPipelineConfig) bool { return config.P4Name == noProgram })
	return configs, c.noteFixed(answer.GetNonP4Config().GetBfruntimeInfo(), configs, epoch)
}

func (c *Client) fetch(ctx context.Context) (description, error) {
	configs, err := c.programs(ctx)
	if err != nil {
		return description{}, err
	}
	if len(configs) == 0 {
		return description{}, device.ErrNoProgram
	}
	for _, config := range configs {
		if found, err := describe(config); err != nil || found.Annotation != "" {
			return found, err
		}
	}
	return description{}, device.ErrForeignProgram
}

func describe(config *bfrtpb.ForwardingPipelineConfig) (description, error) {
	declared, err := parseInfo(config.BfruntimeInfo)
	if err != nil {
		return description{}, err
	}
	return description{Annotation: declared.annotation(), Bind: func(p *program.Program) (*schema, error) {
		bound, err := bind(p, config.P4Name, declared)
		for _, profile := range config.Profiles {
			if err == nil && len(profile.Context) > 0 { // the driver sends none if the file is gone
				err = bound.noteUnused(profile.Context)
			}
		}
		return bound, err
	}}, nil
}

// Load implements device.Device, by fast reconfiguration of all pipes. The program keeps
// the name of the one that it replaces, by which other controllers know it, and
// the ports get back the settings that a load erases.
func (c *Client) Load(ctx context.Context, pipeline device.Pipeline) error {
	config, err := c.pack(ctx, pipeline)
	if err != nil {
		return err
	}
	compiled, err := describe(config)
	if err != nil {
		return err
	}
	ports, err := c.portEntries(ctx, portSettings...)
	if err != nil {
		return err
	}
	err = c.binder.Load(pipeline.Program, compiled, func() error {
		c.calling.Lock()
		defer c.calling.Unlock()
		ctx, cancel := context.WithTimeout(ctx, c.options.LoadTimeout)
		defer cancel()
		_, err := c.api.SetForwardingPipelineConfig(ctx, &bfrtpb.SetForwardingPipelineConfigRequest{
			DeviceId: c.options.DeviceID, ClientId: c.options.ClientID, BasePath: c.options.Directory,
			Action: bfrtpb.SetForwardingPipelineConfigRequest_VERIFY_AND_WARM_INIT_BEGIN_AND_END,
			Config: []*bfrtpb.ForwardingPipelineConfig{config},
		})
		c.fixed.Store(nil)
		return explain(err)
	})
	if err != nil {
		return err
	}
	// Cancelling now would leave the switch with its ports down.
	return c.restorePorts(context.WithoutCancel(ctx), ports)
}

func (c *Client) pack(ctx context.Context, pipeline device.Pipeline) (*bfrtpb.ForwardingPipelineConfig, error) {
	files, err := pipeline.Tofino()
	if err != nil {
		return nil, err
	}
	present, err := c.programs(ctx)
	if err != nil {
		return nil, err
	}
	name := device.TofinoProgram
	switch {
	case len(present) > 1:
		return nil, fmt.Errorf("the device runs %d programs on its pipes, and a load would remove them all", len(present))
	case len(present) == 1:
		name = present[0].P4Name
	}
	hardware, err := c.Hardware(ctx)
	if err != nil {
		return nil, err
	}
	if hardware.Pipes < 1 || hardware.Pipes > 8 {
		return nil, errors.New("the device does not say how many pipes it has")
	}
	profile := &bfrtpb.ForwardingPipelineConfig_Profile{ProfileName: files.Pipeline, Context: files.Context, Binary: files.Binary}
	for pipe := range uint32(hardware.Pipes) {
		profile.PipeScope = append(profile.PipeScope, pipe)
	}
	return &bfrtpb.ForwardingPipelineConfig{P4Name: name, BfruntimeInfo: files.BFRuntime, Profiles: []*bfrtpb.ForwardingPipelineConfig_Profile{profile}}, nil
}
