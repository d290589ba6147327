package recordtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"coppice/transport/device/devicetest"
	"coppice/transport/link"
	"coppice/transport/rawproto"
)

// serve answers every method in memory, and returns the options that reach it.
func serve(t testing.TB, handle func(method string, stream grpc.ServerStream) error) link.Options {
	listener := bufconn.Listen(1 << 16)
	server := grpc.NewServer(grpc.WaitForHandlers(true), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		return handle(method, stream)
	}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return link.Options{Dialer: func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }}
}

// Record passes calls on to a device and adds them to r, which is whole once the test's
// later cleanups have run. Each response goes through trim, on its way to the client too.
func (r *Recording) Record(t testing.TB, address string, trim func(method string, response []byte) []byte) link.Options {
	conn, err := link.Open(address, link.Options{}.WithDefaults())
	devicetest.Must(t, err)
	t.Cleanup(func() { devicetest.Must(t, conn.Close()) })
	var mu sync.Mutex
	return serve(t, func(method string, client grpc.ServerStream) error {
		call := &Call{Method: method}
		note := func(fromDevice bool, message []byte) *rawproto.Message {
			mu.Lock()
			defer mu.Unlock()
			if len(call.Messages) == 0 {
				r.Calls = append(r.Calls, call)
			}
			call.Messages = append(call.Messages, Message{fromDevice, message})
			return rawproto.New(message)
		}
		device, err := conn.NewStream(client.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
		if err != nil {
			return err
		}
		go func() {
			for request := new(rawproto.Message); client.RecvMsg(request) == nil; request = new(rawproto.Message) {
				_ = device.SendMsg(note(false, rawproto.Encoded(request))) // RecvMsg reports a failure
			}
			_ = device.CloseSend()
		}()
		for err == nil {
			response := new(rawproto.Message)
			if err = device.RecvMsg(response); err == nil {
				err = client.SendMsg(note(true, trim(method, rawproto.Encoded(response))))
			}
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
		call.Open = client.Context().Err() != nil
		call.Status, _ = proto.Marshal(status.Convert(err).Proto()) // it was decoded a moment ago
		return err
	})
}

// Play answers as the device did. It fails the test on any other request, and if a call is never made.
func (r *Recording) Play(t testing.TB) link.Options {
	var mu sync.Mutex
	unplayed := slices.Clone(r.Calls)
	t.Cleanup(func() {
		if len(unplayed) > 0 {
			t.Errorf("%d recorded calls were not made, the first to %s", len(unplayed), unplayed[0].Method)
		}
	})
	return serve(t, func(method string, client grpc.ServerStream) error {
		mu.Lock()
		next := slices.IndexFunc(unplayed, func(call *Call) bool { return call.Method == method })
		if next < 0 {
			mu.Unlock()
			t.Errorf("the recording has no further call to %s", method)
			return status.Error(codes.Unimplemented, "not recorded")
		}
		call := unplayed[next]
		unplayed = slices.Delete(unplayed, next, next+1)
		mu.Unlock()
		return call.play(t, client)
	})
}

func (c *Call) play(t testing.TB, client grpc.ServerStream) (err error) {
	for _, message := range c.Messages {
		request := new(rawproto.Message)
		if message.FromDevice {
			err = client.SendMsg(rawproto.New(message.Bytes))
		} else if err = client.RecvMsg(request); err == nil && !bytes.Equal(rawproto.Encoded(request), message.Bytes) {
			t.Errorf("%s got %.200x\nand the device got %.200x", c.Method, rawproto.Encoded(request), message.Bytes)
		}
		if err != nil {
			return err
		}
	}
	if c.Open {
		<-client.Context().Done()
	}
	ending := new(spb.Status)
	if err := proto.Unmarshal(c.Status, ending); err != nil {
		return err
	}
	return status.ErrorProto(ending)
}
