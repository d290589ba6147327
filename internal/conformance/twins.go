//go:build conformance

package conformance

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/transport/device"
)

// Packets arrive on InPort, and Forwarding sends them to OutPort.
const (
	InPort  = simtest.InPort
	OutPort = simtest.OutPort
)

// Forwarding sends InPort's packets to OutPort, and believes their feature headers.
func Forwarding() compiler.Settings { return simtest.Settings() }

// Echoing sends InPort's packets back behind their verdicts, and believes their feature headers.
func Echoing() compiler.Settings {
	return compiler.Settings{EchoPorts: []uint32{InPort}, FeaturePorts: []uint32{InPort}}
}

// Check runs a plan on a new BMv2, and compares it with the simulator. See Switch.Check.
func Check(t testing.TB, plan *compiler.Plan, packets []simulator.Input) {
	t.Helper()
	BMv2(t).Check(t, plan, packets)
}

// Check echoes the packets, which shows their verdicts and their bytes, and then forwards a sample of them.
func (s *Switch) Check(t testing.TB, plan *compiler.Plan, packets []simulator.Input) {
	t.Helper()
	twins := s.Twins(t, plan, Echoing())
	classified := 0
	for _, out := range twins.Compare(packets) {
		if out.Classes[0] != simulator.NoClass {
			classified++
		}
	}
	if classified == 0 {
		t.Fatalf("none of the %d packets got a verdict", len(packets))
	}
	twins.Apply(plan, Forwarding())
	twins.Compare(Sample(packets, 2000))
	t.Logf("%d packets agree, %d of them with a verdict", len(packets), classified)
}

// Twins is a real switch and a simulated one that get the same entries and the same packets.
type Twins struct {
	Real *Switch
	Sim  *simulator.Switch

	t          testing.TB
	program    *program.Program
	installers []*install.Installer
	digests    <-chan []uint32
	// sentDigests holds the simulator's digests, each with whether the real switch has sent it too.
	sentDigests map[string]bool
	// awaited holds the frames that the real switch still owes.
	awaited []awaited
}

type awaited struct {
	Frame
	index int
	sent  []byte
}

// Twins loads a plan into the switch and into a new simulator.
func (s *Switch) Twins(t testing.TB, plan *compiler.Plan, settings compiler.Settings) *Twins {
	t.Helper()
	twins := s.TwinsOf(t, plan.Program)
	twins.Apply(plan, settings)
	return twins
}

// TwinsOf is Twins for a program whose entries the caller writes.
func (s *Switch) TwinsOf(t testing.TB, p *program.Program) *Twins {
	t.Helper()
	w := &Twins{Real: s, Sim: simulator.New(simulator.Options{CheckTies: true}), t: t, program: p, sentDigests: map[string]bool{}}
	w.installers = []*install.Installer{{Device: w.Sim}, {Device: s.Device}}
	Must(t, w.Sim.Load(t.Context(), device.Pipeline{Program: p}))
	s.Load(t, p)
	if len(p.Digest) > 0 {
		var err error
		w.digests, err = s.Device.(device.DigestSource).Digests(t.Context())
		Must(t, err)
	}
	return w
}

// Apply updates both switches to a plan for the same program.
func (w *Twins) Apply(plan *compiler.Plan, settings compiler.Settings) {
	w.t.Helper()
	for _, installer := range w.installers {
		_, err := installer.Apply(w.t.Context(), plan, settings)
		Must(w.t, err)
	}
}

// Compare sends packets through both switches, and fails unless the frames that leave, their
// ports, the digests and every counter cell agree. It returns what became of each packet.
func (w *Twins) Compare(packets []simulator.Input) []simulator.Output {
	w.t.Helper()
	window, stateful := w.Real.window, len(w.program.Registers) > 0
	if stateful && w.program.Loop.Rounds > 1 { // no packet may overtake one that loops
		window = 1
	}
	outputs := make([]simulator.Output, len(packets))
	for i, in := range packets {
		if stateful && i > 0 && in.Port != packets[i-1].Port {
			w.awaitAllBut(0)
		}
		if w.send(i, in, &outputs[i]); outputs[i].Dropped {
			// Silence cannot be awaited, so a frame that no model is for follows it.
			w.send(i, simulator.Input{Frame: marker, Port: in.Port, Time: in.Time}, new(simulator.Output))
		}
		w.awaitAllBut(window - 1)
	}
	w.awaitAllBut(0)
	w.compareCounters()
	w.compareDigests()
	return outputs
}

// marker has the EtherType of Ethernet's loopback test.
var marker = append([]byte{12: 0x90}, make([]byte, 51)...)

func usesTime(p *program.Program) bool {
	return slices.ContainsFunc(p.Fields, func(field program.Field) bool { return field.Source == model.Time })
}

// fit returns a copy of a frame, padded or cut to a length that the switch takes.
func (s *Switch) fit(frame []byte) []byte {
	fitted := make([]byte, min(max(len(frame), s.shortest), s.longest))
	copy(fitted, frame)
	return fitted
}

func (w *Twins) send(index int, in simulator.Input, out *simulator.Output) {
	w.t.Helper()
	if in.Frame = w.Real.fit(in.Frame); usesTime(w.program) {
		binary.BigEndian.PutUint32(in.Frame[8:], in.Time)
	}
	Must(w.t, w.Sim.Process(in, out))
	if key := fmt.Sprint(out.Digest); out.Digest != nil && !w.sentDigests[key] {
		w.sentDigests[key] = false
	}
	if !out.Dropped {
		w.awaited = append(w.awaited, awaited{Frame{out.Port, out.Frame}, index, in.Frame})
	}
	w.Real.Send(w.t, in.Port, in.Frame)
}

func (w *Twins) awaitAllBut(count int) {
	w.t.Helper()
	for len(w.awaited) > count {
		got, came := w.Real.Receive()
		at := slices.IndexFunc(w.awaited, func(a awaited) bool { return a.Port == got.Port && bytes.Equal(a.Bytes, got.Bytes) })
		if oldest := w.awaited[0]; !came || at < 0 {
			w.t.Fatalf("packet %d, the oldest of %d under way\nwent in as        %.160x\nsimulator, port %d %.160x\nswitch,    port %d %.160x",
				oldest.index, len(w.awaited), oldest.sent, oldest.Port, oldest.Bytes, got.Port, got.Bytes)
		}
		w.awaited = slices.Delete(w.awaited, at, at+1)
	}
}

// compareCounters allows for a driver that collects counts in the background.
func (w *Twins) compareCounters() {
	w.t.Helper()
	want, err := w.Sim.Counters(w.t.Context())
	Must(w.t, err)
	for deadline := time.Now().Add(patience / 4); ; time.Sleep(100 * time.Millisecond) {
		got, err := w.Real.Device.Counters(w.t.Context())
		Must(w.t, err)
		if slices.EqualFunc(got, want, slices.Equal) {
			return
		}
		if time.Now().After(deadline) {
			for i, counter := range w.program.Counters {
				for cell := range want[i] {
					if got[i][cell] != want[i][cell] {
						w.t.Errorf("counter %s[%d] is %d on the switch, and %d on the simulator", counter.Name, cell, got[i][cell], want[i][cell])
						break
					}
				}
			}
			w.t.FailNow()
		}
	}
}

// compareDigests compares sets, since a switch suppresses repeats.
func (w *Twins) compareDigests() {
	w.t.Helper()
	for want := range w.sentDigests {
		for !w.sentDigests[want] {
			select {
			case values := <-w.digests:
				got := fmt.Sprint(values)
				if _, known := w.sentDigests[got]; !known {
					w.t.Fatalf("the switch sent digest %s, and the simulator did not", got)
				}
				w.sentDigests[got] = true
			case <-time.After(patience):
				w.t.Fatalf("the simulator sent digest %s, and the switch did not", want)
			}
		}
	}
}
