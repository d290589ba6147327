package p4rt_test

import (
	"testing"
	"testing/synctest"

	"coppice/simulator/server"
	"coppice/transport/device"
	. "coppice/transport/device/devicetest"
	"coppice/transport/link"
	"coppice/transport/p4rt"
	"coppice/transport/p4rt/p4v1"
)

// rival is a controller that bids whatever the cost. It returns how to end it.
func rival(t *testing.T, s *server.Server, id uint64) (leave func()) {
	conn, err := link.Open("simulator", link.Options{Dialer: s.Dial}.WithDefaults())
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	stream, err := p4v1.NewP4RuntimeClient(conn).StreamChannel(t.Context())
	Must(t, err)
	bid := &p4v1.MasterArbitrationUpdate{ElectionId: &p4v1.Uint128{Low: id}}
	Must(t, stream.Send(&p4v1.StreamMessageRequest{Update: &p4v1.StreamMessageRequest_Arbitration{Arbitration: bid}}))
	synctest.Wait()
	return func() {
		Must(t, conn.Close())
		synctest.Wait()
	}
}

func TestNeverOutbidsAPrimary(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		s := start(t, server.Options{Quirks: habits})
		first := loaded(t, s, p4rt.Options{}, 64)
		second := dial(t, s, p4rt.Options{ElectionID: 1000, Reclaim: true})
		wantError(t, second.Write(t.Context(), Inserts(1)), device.ErrNotPrimary)
		wantError(t, second.Load(t.Context(), device.Pipeline{Program: Program(65)}), device.ErrNotPrimary)
		wantError(t, second.SendPacket(t.Context(), Frame(1)), device.ErrNotPrimary)
		Must(t, first.Write(t.Context(), Inserts(2)))
		Holds(t, second, Inserts(2))

		Must(t, first.Close())
		<-second.Changes()
		Must(t, second.Write(t.Context(), As(device.Delete, Inserts(2))))
	})
}

func TestYieldsToAHigherBidder(t *testing.T) {
	for _, reclaim := range []bool{false, true} {
		onEveryServer(t, func(t *testing.T, habits server.Quirks) {
			s := start(t, server.Options{Quirks: habits})
			client := loaded(t, s, p4rt.Options{Reclaim: reclaim}, 64)
			leave := rival(t, s, 7)
			<-client.Changes()
			wantError(t, client.Write(t.Context(), Inserts(1)), device.ErrNotPrimary)
			leave()
			if err := client.Write(t.Context(), Inserts(1)); reclaim || habits.PromotesLive {
				Must(t, err)
			} else { // the server keeps the rival's place, and so does the client
				wantError(t, err, device.ErrNotPrimary)
			}
		})
	}
}

func TestSharesByRoleOrRefuses(t *testing.T) {
	onEveryServer(t, func(t *testing.T, habits server.Quirks) {
		s := start(t, server.Options{Quirks: habits})
		owner := loaded(t, s, p4rt.Options{}, 64)
		err := dial(t, s, p4rt.Options{Role: "coppice", ElectionID: 9}).Write(t.Context(), Inserts(1))
		if habits.IgnoresRoles {
			wantError(t, err, device.ErrNotPrimary)
		} else {
			Must(t, err)
		}
		Must(t, owner.Primary(t.Context()))
	})
}

func TestRestartedClientIsPrimaryAtOnce(t *testing.T) {
	s := start(t, server.Options{})
	for range 20 {
		client := dial(t, s, p4rt.Options{})
		Must(t, client.Primary(t.Context()))
		Must(t, client.Close())
	}
}
