package server

import (
	"context"
	"reflect"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"coppice/compiler/program"
	"coppice/simulator"
	"coppice/transport/device"
	"coppice/transport/p4rt/p4info"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
)

// pipeline is a config and what runs it. A foreign one has no engine.
type pipeline struct {
	config *p4v1.ForwardingPipelineConfig
	schema *wire.Schema
	engine *simulator.Engine
}

// PoseAsForeign makes the device look as if it ran somebody else's program, which forwards nothing.
func (s *Server) PoseAsForeign() {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := &p4info.P4Info{Tables: []*p4info.Table{{Preamble: &p4info.Preamble{Id: 0x02000001, Name: "Ingress.routes"}}}}
	s.commit(&pipeline{config: &p4v1.ForwardingPipelineConfig{P4Info: info}})
}

func (s *Server) prepare(config *p4v1.ForwardingPipelineConfig) (*pipeline, error) {
	p, err := program.Unmarshal(config.GetP4DeviceConfig())
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the device config is not a serialised Coppice program: %v", err)
	}
	prepared := &pipeline{config: config}
	if prepared.schema, err = wire.Bind(p, config.GetP4Info()); err == nil {
		prepared.engine, err = s.options.Switch.Prepare(p)
	}
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return prepared, nil
}

func (s *Server) commit(next *pipeline) {
	s.running, s.saved, s.stuck = next, nil, false
	s.digests.configure(nil)
	if next == nil {
		s.options.Switch.Run(nil)
	} else {
		s.options.Switch.Run(next.engine)
	}
}

// current returns the pipeline that takes packets, or nil. It adopts one that was loaded straight into the switch.
func (s *Server) current() *pipeline {
	engine, err := s.options.Switch.Running()
	if err != nil || s.running != nil && s.running.engine == engine {
		return s.running
	}
	// None of these fails on a program that an engine runs.
	info, _ := wire.Describe(engine.Program())
	schema, _ := wire.Bind(engine.Program(), info)
	serialised, _ := engine.Program().Marshal()
	s.running = &pipeline{&p4v1.ForwardingPipelineConfig{P4Info: info, P4DeviceConfig: serialised}, schema, engine}
	return s.running
}

// addressed returns the pipeline that reads and writes refer to.
func (s *Server) addressed() (*pipeline, error) {
	target := s.current()
	if s.saved != nil && !s.options.Quirks.SaveOnlyStores {
		target = s.saved
	}
	if target == nil || target.engine == nil {
		return nil, status.Error(codes.FailedPrecondition, "no forwarding pipeline is set")
	}
	return target, nil
}

func (s service) SetForwardingPipelineConfig(_ context.Context, request *p4v1.SetForwardingPipelineConfigRequest) (*p4v1.SetForwardingPipelineConfigResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkPrimary(request.DeviceId, request.Role, request.ElectionId); err != nil {
		return nil, err
	}
	return new(p4v1.SetForwardingPipelineConfigResponse), s.setPipeline(request.Action, request.Config)
}

func (s *Server) setPipeline(action p4v1.SetForwardingPipelineConfigRequest_Action, config *p4v1.ForwardingPipelineConfig) error {
	switch {
	case action == p4v1.SetForwardingPipelineConfigRequest_COMMIT:
		return s.commitSaved(config)
	case action == p4v1.SetForwardingPipelineConfigRequest_VERIFY && s.options.Quirks.VerifiesNothing:
		return nil
	case s.stuck:
		return status.Error(codes.Unknown, "an update of the pipeline is under way")
	}
	next, err := s.prepare(config)
	if err != nil {
		return err
	}
	switch action {
	case p4v1.SetForwardingPipelineConfigRequest_VERIFY:
	case p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_SAVE:
		s.saved = next
	case p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_COMMIT:
		s.commit(next)
	case p4v1.SetForwardingPipelineConfigRequest_RECONCILE_AND_COMMIT:
		return s.reconcile(next)
	default:
		return status.Error(codes.InvalidArgument, "the request has no known action")
	}
	return nil
}

func (s *Server) commitSaved(config *p4v1.ForwardingPipelineConfig) error {
	if config != nil {
		return status.Error(codes.InvalidArgument, "COMMIT takes no config")
	}
	if s.saved == nil {
		return status.Error(codes.NotFound, "no config was saved")
	}
	s.commit(s.saved)
	return nil
}

// reconcile carries entries over to the same tables of the next program. Like PI, it resets default entries.
func (s *Server) reconcile(next *pipeline) error {
	if s.options.Quirks.CannotReconcile {
		return status.Error(codes.Unimplemented, "RECONCILE_AND_COMMIT is not supported")
	}
	if s.options.Quirks.SticksOnReconcile && len(next.schema.CounterIDs) > 0 {
		s.saved, s.stuck = next, true
		return status.Error(codes.Unknown, "the counters could not be restored")
	}
	if old := s.current(); old != nil && old.engine != nil {
		for i, table := range old.schema.Program.Tables {
			if len(table.Keys) == 0 {
				continue
			}
			j := next.schema.Program.TableIndex(table.Name)
			same := j >= 0 && reflect.DeepEqual(table, next.schema.Program.Tables[j])
			for _, entry := range old.engine.Read(i) {
				if !same || next.engine.Write(device.Write{Change: device.Insert, Table: j, Entry: entry}) != nil {
					return status.Errorf(codes.InvalidArgument, "the entries of table %s cannot be kept", table.Name)
				}
			}
		}
	}
	s.commit(next)
	return nil
}

func (s service) GetForwardingPipelineConfig(_ context.Context, request *p4v1.GetForwardingPipelineConfigRequest) (*p4v1.GetForwardingPipelineConfigResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkDevice(request.DeviceId); err != nil {
		return nil, err
	}
	reported := s.current()
	if s.saved != nil {
		reported = s.saved
	}
	if reported == nil {
		if s.options.Quirks.EmptyIsError {
			return nil, status.Error(codes.FailedPrecondition, "no forwarding pipeline is set")
		}
		return new(p4v1.GetForwardingPipelineConfigResponse), nil
	}
	config := &p4v1.ForwardingPipelineConfig{Cookie: reported.config.Cookie}
	switch request.ResponseType {
	case p4v1.GetForwardingPipelineConfigRequest_ALL:
		config = reported.config
	case p4v1.GetForwardingPipelineConfigRequest_COOKIE_ONLY:
	case p4v1.GetForwardingPipelineConfigRequest_P4INFO_AND_COOKIE:
		config.P4Info = reported.config.P4Info
	case p4v1.GetForwardingPipelineConfigRequest_DEVICE_CONFIG_AND_COOKIE:
		config.P4DeviceConfig = reported.config.P4DeviceConfig
	default:
		return nil, status.Error(codes.InvalidArgument, "unknown response type")
	}
	return &p4v1.GetForwardingPipelineConfigResponse{Config: config}, nil
}
