package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"coppice/simulator"
	"coppice/traffic/packet"
	"coppice/transport/p4rt/p4v1"
)

func (s service) StreamChannel(stream p4v1.P4Runtime_StreamChannelServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	c := &controller{notices: make(chan *p4v1.StreamMessageResponse, 16), data: make(chan *p4v1.StreamMessageResponse, 512)}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		defer cancel()
		c.sendAll(ctx, stream)
	}()
	arbiter := s.arbiter.Load()
	err := s.receiveAll(ctx, stream, arbiter, c)
	arbiter.leave(c)
	cancel()
	<-sent
	return err
}

func (c *controller) sendAll(ctx context.Context, stream p4v1.P4Runtime_StreamChannelServer) {
	for err := error(nil); err == nil; {
		select {
		case notice := <-c.notices:
			err = stream.Send(notice)
		case message := <-c.data:
			err = stream.Send(message)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) receiveAll(ctx context.Context, stream p4v1.P4Runtime_StreamChannelServer, arbiter *arbiter, c *controller) error {
	var out simulator.Output
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var reply *p4v1.StreamMessageResponse
		switch {
		case request.GetArbitration() != nil:
			if err := arbiter.bid(c, request.GetArbitration()); err != nil {
				return err
			}
		case !arbiter.leads(c):
			if !s.options.Quirks.SilentToBackups {
				reply = streamError(status.New(codes.PermissionDenied, "not the primary"))
			}
		case request.GetPacket() != nil:
			reply = s.packetOut(request.GetPacket().Payload, &out)
		case request.GetDigestAck() != nil:
			s.digests.acknowledge(request.GetDigestAck())
		default:
			reply = streamError(status.New(codes.Unimplemented, "unknown kind of stream message"))
		}
		if reply != nil { // waiting here holds back a controller that sends faster than it reads
			select {
			case c.data <- reply:
			case <-ctx.Done():
			}
		}
	}
}

func (s *Server) packetOut(frame []byte, out *simulator.Output) *p4v1.StreamMessageResponse {
	in := simulator.Input{Frame: frame, Port: s.options.CPUPort, Time: packet.Ticks(time.Now().UnixNano())}
	switch err := s.options.Switch.Process(in, out); {
	case err != nil:
		return streamError(status.New(codes.FailedPrecondition, err.Error()))
	case out.Dropped:
	case out.Port == s.options.CPUPort:
		return packetIn(out.Frame)
	case s.options.Transmit != nil:
		s.options.Transmit(out.Port, out.Frame)
	}
	return nil
}

func packetIn(frame []byte) *p4v1.StreamMessageResponse {
	return &p4v1.StreamMessageResponse{Update: &p4v1.StreamMessageResponse_Packet{Packet: &p4v1.PacketIn{Payload: bytes.Clone(frame)}}}
}

func streamError(cause *status.Status) *p4v1.StreamMessageResponse {
	report := &p4v1.StreamError{CanonicalCode: int32(cause.Code()), Message: cause.Message()}
	return &p4v1.StreamMessageResponse{Update: &p4v1.StreamMessageResponse_Error{Error: report}}
}
