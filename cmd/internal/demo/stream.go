package demo

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"coppice/cmd/internal/lab"
	"coppice/model"
	"coppice/simulator"
	"coppice/simulator/replay"
	"coppice/traffic"
	"coppice/traffic/packet"
	"coppice/traffic/synthetic"
)

// stream is traffic, and the answers that it should get: either synthetic
// packets with their labels, or an input for which the whole model answers.
type stream struct {
	synthetic.Traffic
	input *replay.Input
	// clock is how far each pass is moved in time, so that it meets none of the last one's flows.
	clock uint32
}

// labelled makes traffic in random order, so that any stretch of it is like the whole.
func labelled(options synthetic.Options) *stream {
	t := synthetic.Generate(options)
	rand.New(rand.NewPCG(options.Seed, 0)).Shuffle(len(t.Packets), func(i, j int) {
		t.Packets[i], t.Packets[j] = t.Packets[j], t.Packets[i]
		t.Labels[i], t.Labels[j] = t.Labels[j], t.Labels[i]
	})
	return &stream{Traffic: t}
}

func (s *stream) scoreName() string {
	if s.input != nil {
		return "agreement"
	}
	return "accuracy"
}

// tally counts right answers among the packets that have one.
type tally struct{ right, all int }

func (t *tally) add(got, want int) {
	if t.all++; got == want {
		t.right++
	}
}

func (t tally) String() string {
	if t.all == 0 {
		return "no packet to score"
	}
	return fmt.Sprintf("%.2f%%", 100*float64(t.right)/float64(t.all))
}

// score sends all the traffic through a switch.
func (s *stream) score(ctx context.Context, sw lab.Switch) (score tally, err error) {
	if s.input != nil {
		return s.agreement(ctx, sw)
	}
	var out simulator.Output
	for i, p := range s.Packets {
		if err := sw.Process(simulator.Input{Frame: p.Frame, Port: lab.InPort}, &out); err != nil {
			return score, err
		}
		score.add(out.Classes[0], s.Labels[i])
	}
	return score, nil
}

func (s *stream) agreement(ctx context.Context, sw lab.Switch) (score tally, err error) {
	program, err := sw.Switch().Program(ctx)
	if err != nil {
		return score, err
	}
	var out simulator.Output
	m, rows, index := s.input.Model, newRowReader(s.input.Model), 0
	classes, row := make([]int, len(m.Tasks)), []uint32(nil)
	for in, err := range s.input.Packets(program, lab.InPort) {
		in.Time += s.clock
		if err := cmp.Or(err, ctx.Err(), sw.Process(in, &out)); err != nil {
			return score, err
		}
		if s.input.Table != nil {
			row = s.input.Table.Row(index, row)
		} else {
			row = rows.read(in, row)
		}
		if index++; len(row) > 0 {
			m.Evaluate(row, classes)
			score.add(out.Classes[0], classes[0])
		}
	}
	s.clock += 1 << 30
	return score, nil
}

// rowReader measures features beside the switch.
type rowReader struct {
	model  *model.Model
	meter  *traffic.Meter
	parsed packet.Packet
}

func newRowReader(m *model.Model) *rowReader {
	reader := &rowReader{model: m}
	if m.Flow != nil {
		reader.meter = traffic.NewMeter(m.Flow, m.Features)
	}
	return reader
}

// read returns an empty row for a packet that the model is not for, or that does not complete a flow's features.
func (r *rowReader) read(in simulator.Input, row []uint32) []uint32 {
	row = row[:0]
	if r.parsed.Parse(in.Frame); !r.parsed.SelectedBy(r.model.Packets) {
		return row
	}
	values := &r.parsed.Values
	values[packet.Time], values[packet.IngressPort] = in.Time, in.Port
	if r.meter != nil {
		if flow := r.meter.Add(values, time.Time{}); flow.Packets == int64(r.model.Flow.Packets) {
			return r.meter.Row(flow, row)
		}
		return row
	}
	for _, feature := range r.model.Features {
		row = append(row, min(values[feature.Header.Index()], feature.Max()))
	}
	return row
}
