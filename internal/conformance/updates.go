//go:build conformance

package conformance

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/simulator"
	"coppice/simulator/simtest"
)

// Updates takes the switch through count updates, round the plans of one program without
// registers, while the packets flow. Every packet must come back once, with the whole verdict
// of a plan that was live while it was under way. It returns the time of the slowest update.
func (s *Switch) Updates(t testing.TB, plans []*compiler.Plan, packets []simulator.Input, count int) (slowest time.Duration) {
	t.Helper()
	s.Load(t, plans[0].Program)
	// begun counts the updates whose flip may have happened, and done those that are over.
	var begun, done atomic.Int64
	installer := &install.Installer{Device: s.Device}
	_, err := installer.Apply(t.Context(), plans[0], Echoing())
	Must(t, err)
	load := &steadyTraffic{t: t, Switch: s, packets: packets, verdicts: verdictsOf(t, plans, packets), begun: &begun, done: &done}

	var updater sync.WaitGroup
	defer updater.Wait()
	updater.Go(func() {
		defer load.stop.Store(true)
		for update := 1; update <= count && !t.Failed(); update++ {
			start := time.Now()
			begun.Add(1)
			if _, err := installer.Apply(t.Context(), plans[update%len(plans)], Echoing()); err != nil {
				t.Errorf("update %d: %v", update, err)
			}
			done.Add(1)
			slowest = max(slowest, time.Since(start))
		}
	})
	load.run()
	updater.Wait()
	if len(load.answeredBy) < min(len(plans), count+1) {
		t.Errorf("only %d of the plans were seen to answer", len(load.answeredBy))
	}
	load.checkCounts(plans[0])
	t.Logf("%d packets through %d updates, the slowest of which took %v", load.sent, count, slowest.Round(time.Millisecond))
	return slowest
}

// verdictsOf returns the bytes that each plan puts before each packet.
func verdictsOf(t testing.TB, plans []*compiler.Plan, packets []simulator.Input) [][][]byte {
	verdicts := make([][][]byte, len(plans))
	for i, plan := range plans {
		sw := simtest.Start(t, plan, Echoing())
		for _, in := range packets {
			var out simulator.Output
			Must(t, sw.Process(in, &out))
			verdicts[i] = append(verdicts[i], out.Frame[:len(out.Frame)-len(in.Frame)])
		}
	}
	return verdicts
}

type steadyTraffic struct {
	*Switch
	t           testing.TB
	packets     []simulator.Input
	verdicts    [][][]byte
	begun, done *atomic.Int64
	stop        atomic.Bool

	sent, classified int
	// earliest holds, for each packet under way, the updates done when it was sent.
	earliest map[int]int
	// answeredBy holds the plans that gave an answer which no other allowed plan gives.
	answeredBy map[int]bool
}

func (l *steadyTraffic) run() {
	l.earliest, l.answeredBy = map[int]int{}, map[int]bool{}
	for afterwards := 4 * l.window; afterwards > 0 || len(l.earliest) > 0; {
		if afterwards == 0 || len(l.earliest) == l.window {
			l.receive()
			continue
		}
		if l.stop.Load() {
			afterwards--
		}
		l.earliest[l.sent] = int(l.done.Load())
		l.Send(l.t, InPort, l.numbered(l.sent))
		l.sent++
	}
}

// numbered is a packet with its number in its destination address.
func (l *steadyTraffic) numbered(number int) []byte {
	frame := l.fit(l.packets[number%len(l.packets)].Frame)
	binary.BigEndian.PutUint32(frame[2:], uint32(number))
	return frame
}

func (l *steadyTraffic) receive() {
	got, came := l.Receive()
	if !came {
		l.t.Fatalf("%d packets were lost during update %d", len(l.earliest), l.begun.Load())
	}
	size, latest := len(l.verdicts[0][0]), int(l.begun.Load())
	verdict, number := got.Bytes[:size], int(binary.BigEndian.Uint32(got.Bytes[size+2:]))
	earliest, underWay := l.earliest[number]
	if !underWay || !bytes.Equal(got.Bytes[size:], l.numbered(number)) {
		l.t.Fatalf("a frame came twice, or changed: %x", got.Bytes)
	}
	delete(l.earliest, number)
	var agreeing []int
	for update := earliest; update <= latest; update++ {
		if plan := update % len(l.verdicts); bytes.Equal(verdict, l.verdicts[plan][number%len(l.packets)]) {
			agreeing = append(agreeing, plan)
		}
	}
	if len(agreeing) == 0 {
		l.t.Fatalf("packet %d got verdict %x between update %d, which gives %x, and update %d", number, verdict,
			earliest, l.verdicts[earliest%len(l.verdicts)][number%len(l.packets)], latest)
	}
	if len(agreeing) == 1 {
		l.answeredBy[agreeing[0]] = true
	}
	if verdict[0]|verdict[1] != 0 {
		l.classified++
	}
}

func (l *steadyTraffic) checkCounts(plan *compiler.Plan) {
	cells, err := l.Device.Counters(l.t.Context())
	Must(l.t, err)
	var counted uint64
	for _, count := range slices.Concat(compiler.ClassCounts(plan.Program, cells, 0, 0), compiler.ClassCounts(plan.Program, cells, 0, 1)) {
		counted += count
	}
	if counted != uint64(l.classified) || counted == 0 {
		l.t.Errorf("the switch counted %d verdicts, and gave %d", counted, l.classified)
	}
}
