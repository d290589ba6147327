package p4rt_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"coppice/simulator"
	"coppice/simulator/server"
	"coppice/transport/device"
	. "coppice/transport/device/devicetest"
	"coppice/transport/p4rt"
)

var quirks = map[string]server.Quirks{
	"specification": {Reorders: true}, "PI": server.PI(), "Stratum": server.Stratum(),
}

// onEveryServer runs a test on a fake clock, which also fails it if a goroutine is left behind.
func onEveryServer(t *testing.T, test func(*testing.T, server.Quirks)) {
	for name, habits := range quirks {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, habits) }) })
	}
}

func start(t testing.TB, options server.Options) *server.Server {
	s := server.New(options)
	t.Cleanup(s.Close)
	return s
}

func dial(t testing.TB, s *server.Server, options p4rt.Options) *p4rt.Client {
	if options.Dialer == nil {
		options.Dialer = s.Dial
	}
	client, err := p4rt.Dial("simulator", options)
	Must(t, err)
	t.Cleanup(func() { Must(t, client.Close()) })
	return client
}

func loaded(t testing.TB, s *server.Server, options p4rt.Options, size int) *p4rt.Client {
	client := dial(t, s, options)
	Must(t, client.Load(t.Context(), device.Pipeline{Program: Program(size)}))
	return client
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want: %v", err, want)
	}
}

func TestContract(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		client := loaded(t, start(t, server.Options{Quirks: habits}), p4rt.Options{BatchSize: 7}, 64)
		Contract(t, client, 64)
		FillsUp(t, client, 64)
	})
}

func TestTellsNoProgramFromAForeignOne(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		s := start(t, server.Options{Quirks: habits})
		client := dial(t, s, p4rt.Options{})
		_, err := client.Program(t.Context())
		wantError(t, err, device.ErrNoProgram)
		s.PoseAsForeign()
		_, err = client.Program(t.Context())
		wantError(t, err, device.ErrForeignProgram)
		wantError(t, client.Write(t.Context(), Inserts(1)), device.ErrForeignProgram)
		if simulated, err := client.Simulated(t.Context()); err != nil || !simulated {
			t.Errorf("Simulated: %v, %v", simulated, err)
		}
	})
}

func TestTableThatFillsEarlyStopsTheWrite(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		s := start(t, server.Options{Quirks: habits, Switch: simulator.New(simulator.Options{Capacity: map[string]int{"hosts": 12}})})
		client := loaded(t, s, p4rt.Options{BatchSize: 10}, 64)
		err := client.Write(t.Context(), Inserts(60))
		wantError(t, err, device.ErrTableFull)
		var failed *device.WriteError
		if !errors.As(err, &failed) || len(failed.Refusals) != 3 || failed.Refusals[0].Table != Hosts || failed.Refusals[0].Index/10 != 2 {
			t.Fatalf("want three refusals for hosts in the third batch, got %+v", failed)
		}
		if s.Writes() != 27 {
			t.Errorf("%d writes were applied, want the 27 that fit from three batches", s.Writes())
		}
	})
}

func TestMalformedWritesNeverLeave(t *testing.T) {
	s := start(t, server.Options{})
	client := loaded(t, s, p4rt.Options{}, 64)
	for name, spoil := range map[string]func(*device.Write){
		"table":  func(w *device.Write) { w.Table = 9 },
		"change": func(w *device.Write) { w.Change = 9 },
		"keys":   func(w *device.Write) { w.Entry.Match = nil },
		"action": func(w *device.Write) { w.Entry.Action = 9 },
		"args":   func(w *device.Write) { w.Entry.Args = nil },
	} {
		write := Rule(1, 1)
		spoil(&write)
		if client.Write(t.Context(), []device.Write{write}) == nil || s.Writes() != 0 {
			t.Errorf("a write with bad %s was accepted", name)
		}
	}
}

func TestReboot(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		s := start(t, server.Options{Quirks: habits})
		client := loaded(t, s, p4rt.Options{}, 64)
		Must(t, client.Write(t.Context(), Inserts(5)))
		s.Reboot()
		<-client.Changes()
		Must(t, client.Primary(t.Context()))
		if !habits.KeepsPipeline {
			wantError(t, client.Write(t.Context(), Inserts(5)), device.ErrNoProgram)
			Must(t, client.Load(t.Context(), device.Pipeline{Program: Program(64)}))
		}
		Holds(t, client, nil)
		Must(t, client.Write(t.Context(), Inserts(5)))
		Holds(t, client, Inserts(5))
	})
}

func TestWritesNothingIntoAProgramLoadedWhileAway(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		s := start(t, server.Options{Quirks: habits})
		client := loaded(t, s, p4rt.Options{}, 64)
		Must(t, s.Switch().Load(t.Context(), device.Pipeline{Program: Program(65)}))
		s.Disconnect()
		<-client.Changes()
		wantError(t, client.Write(t.Context(), Inserts(1)), device.ErrProgramChanged)
		if now, err := client.Program(t.Context()); err != nil || now.Tables[Rules].Size != 65 {
			t.Fatalf("the new program was not seen: %v", err)
		}
		Must(t, client.Write(t.Context(), Inserts(1)))
	})
}

func TestWaitsForADeviceThatStartsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, up := start(t, server.Options{}), time.Now().Add(time.Hour)
		client := dial(t, s, p4rt.Options{Dialer: func(ctx context.Context, address string) (net.Conn, error) {
			if time.Now().Before(up) {
				return nil, errors.New("connection refused")
			}
			return s.Dial(ctx, address)
		}})
		wantError(t, client.Primary(t.Context()), device.ErrUnreachable)
		_, err := client.Program(t.Context())
		wantError(t, err, device.ErrUnreachable)
		<-client.Changes()
		if late := time.Since(up); late < 0 || late > 5*time.Second {
			t.Errorf("the client noticed the device %v after it started", late)
		}
		Must(t, client.Primary(t.Context()))
	})
}

func TestHungDeviceTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		s := start(t, server.Options{BeforeWrite: func(device.Write) error { <-release; return nil }})
		wantError(t, loaded(t, s, p4rt.Options{}, 64).Write(t.Context(), Inserts(1)), device.ErrUnreachable)
	})
}

func TestWrongDeviceIDIsNamed(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		client := dial(t, start(t, server.Options{Quirks: habits, DeviceID: 1}), p4rt.Options{})
		if err := client.Load(t.Context(), device.Pipeline{Program: Program(64)}); err == nil || !strings.Contains(err.Error(), "device 1") {
			t.Errorf("got %v", err)
		}
	})
}

func TestPacketsDigestsAndCounters(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		client, ctx := loaded(t, start(t, server.Options{Quirks: habits}), p4rt.Options{}, 64), t.Context()
		Must(t, client.Write(ctx, []device.Write{Rule(10, 0), Rule(11, 5), EchoOn(server.DefaultCPUPort)}))
		_, err := client.Digests(ctx)
		Must(t, err)
		digests, err := client.Digests(ctx)
		Must(t, err)

		Must(t, client.SendPacket(ctx, Frame(11)))
		if got := <-client.Packets(); !slices.Equal(got, append([]byte{0, 5}, Frame(11)...)) {
			t.Errorf("packet-in: % x", got)
		}
		if counts, err := client.Counters(ctx); err != nil || !slices.Equal(counts[0], []uint64{0, 0, 0, 0, 0, 1, 0, 0}) {
			t.Errorf("counters: %v, %v", counts, err)
		}
		for range 2 { // the second arrives only if the first was acknowledged
			Must(t, client.SendPacket(ctx, Frame(10)))
			synctest.Wait()
			if len(digests) != 1 || !slices.Equal(<-digests, []uint32{10, 60}) {
				t.Fatal("the digest did not arrive")
			}
		}
	})
}

// BenchmarkWriteAndReadBack installs 20,000 entries in the simulator over loopback TCP, and reads them back.
func BenchmarkWriteAndReadBack(b *testing.B) {
	s, ctx, writes := start(b, server.Options{}), b.Context(), Inserts(10_000)
	client, err := p4rt.Dial(listen(b, s), p4rt.Options{})
	Must(b, err)
	defer func() { Must(b, client.Close()) }()
	for b.Loop() {
		b.StopTimer()
		Must(b, client.Load(ctx, device.Pipeline{Program: Program(10_000)}))
		b.StartTimer()
		Must(b, client.Write(ctx, writes))
		if entries, err := client.Read(ctx); err != nil || entries.Len() != len(writes) {
			b.Fatal(entries.Len(), err)
		}
	}
}

func listen(t testing.TB, s *server.Server) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	go func() { _ = s.Serve(listener) }()
	return listener.Addr().String()
}
