package drift

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"time"

	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/transport/device"
)

// Samples holds feature rows taken after an alarm. It never holds payload.
type Samples struct {
	Format int `json:"format"`
	// Alarm is the end of the window that raised the alarm.
	Alarm    time.Time `json:"alarm"`
	Features []string  `json:"features"`
	// Label is the name of the model's first task, which is the column that it was trained to tell.
	Label string   `json:"label,omitempty"`
	Rows  []Sample `json:"rows"`
}

// Sample is one packet's or flow's features, in the units of the training data.
type Sample struct {
	Time   time.Time `json:"time"`
	Values []float64 `json:"values"`
	// Class is the switch's verdict, and empty if it gave none.
	Class string `json:"class,omitempty"`
	// Key is set only if the operator asked for it.
	Key *FlowKey `json:"key,omitempty"`
}

// FlowKey tells one flow from another.
type FlowKey struct {
	Source      netip.AddrPort `json:"source"`
	Destination netip.AddrPort `json:"destination"`
	Protocol    uint8          `json:"protocol"`
}

// Defaults and limits of sampling.
const (
	DefaultSampleRows = 2000
	DefaultSampleRate = 500
	DefaultSampleTime = time.Minute
	// maxSampleBytes keeps a batch within one message, at sampleBytes for a row and valueBytes for each value.
	maxSampleBytes, sampleBytes, valueBytes = 800 << 10, 240, 25
)

// Sampling bounds a collection. Zero fields take the defaults.
type Sampling struct {
	Rows      int
	PerSecond int
	Time      time.Duration
	FlowKeys  bool
	// Class keeps only the samples with that verdict.
	Class string
}

// ErrNoSampler means that the program or the device cannot send samples.
var ErrNoSampler = errors.New("the program or the device has no digest for samples")

// CollectSamples turns the device's sampler on, at a rate that follows from the alarm's
// window, and returns when it has enough rows, its time is up or the context ends.
// It returns what it has, and turns the sampler off. End it before the next install.
func CollectSamples(ctx context.Context, dev device.Device, plan *compiler.Plan, alarm Window, limits Sampling) (Samples, error) {
	shape, hasSampler := histogram.SamplerOf(plan.Program)
	source, hasDigests := dev.(device.DigestSource)
	if !hasSampler || !hasDigests {
		return Samples{}, ErrNoSampler
	}
	digests, err := source.Digests(ctx)
	if err != nil {
		return Samples{}, fmt.Errorf("enabling the digest: %w", err)
	}
	for len(digests) > 0 {
		<-digests // left from an earlier collection
	}
	c := collector{device: dev, plan: plan, shape: shape, limits: limits.withDefaults(len(plan.Model.Features))}
	c.samples = Samples{Format: Format, Alarm: alarm.End, Label: plan.Model.Tasks[0].Name}
	for _, feature := range plan.Model.Features {
		c.samples.Features = append(c.samples.Features, feature.Name)
	}
	err = c.run(ctx, digests, c.limits.every(alarm))
	return c.samples, errors.Join(err, c.sampleEvery(ctx, 0))
}

func (s Sampling) withDefaults(features int) Sampling {
	s.Rows = min(cmp.Or(s.Rows, DefaultSampleRows), maxSampleBytes/(sampleBytes+features*valueBytes))
	s.PerSecond, s.Time = cmp.Or(s.PerSecond, DefaultSampleRate), cmp.Or(s.Time, DefaultSampleTime)
	return s
}

// every is the N of "one packet in N". The rows become the next model's baseline, so they are spread
// over several windows' time: a few seconds hold only the flows then alive, and are like no later traffic.
func (s Sampling) every(alarm Window) float64 {
	const spreadWindows = 10
	every := alarm.rate() / float64(s.PerSecond)
	if s.Class != "" { // most digests will be dropped
		return every
	}
	spread := min(s.Time, spreadWindows*alarm.End.Sub(alarm.Start))
	return max(every, math.Floor(alarm.rate()*spread.Seconds()/float64(s.Rows)))
}

// rate is how many packets or flows a second the histograms saw.
func (w *Window) rate() float64 {
	if len(w.Histograms) == 0 || !w.End.After(w.Start) {
		return 0
	}
	return countsOf(w.Histograms[0].Counts).total() / w.End.Sub(w.Start).Seconds()
}

type collector struct {
	device  device.Device
	plan    *compiler.Plan
	shape   histogram.Sampler
	limits  Sampling
	samples Samples
}

// sampleEvery outlasts the context, so that a write is never left half known and the sampler can be turned off.
func (c *collector) sampleEvery(ctx context.Context, n float64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	table, entry := histogram.SampleEvery(c.plan.Program, uint32(min(math.Ceil(n), math.MaxInt32)))
	if err := c.device.Write(ctx, []device.Write{{Change: device.Modify, Table: table, Entry: entry}}); err != nil {
		return fmt.Errorf("setting the sampler: %w", err)
	}
	return nil
}

// run halves the sampler's share whenever a second brings twice the rate that is allowed.
func (c *collector) run(ctx context.Context, digests <-chan []uint32, every float64) error {
	every = max(every, 1)
	err := c.sampleEvery(ctx, every)
	timeUp, second, inSecond := time.After(c.limits.Time), time.Now(), 0
	for err == nil && len(c.samples.Rows) < c.limits.Rows {
		select {
		case <-ctx.Done():
			return nil
		case <-timeUp:
			return nil
		case digest := <-digests:
			now := time.Now()
			c.add(now, digest)
			if now.Sub(second) > time.Second {
				second, inSecond = now, 0
			}
			if inSecond++; inSecond > 2*c.limits.PerSecond {
				every, second, inSecond = 2*every, now, 0
				err = c.sampleEvery(ctx, every)
			}
		}
	}
	return err
}

func (c *collector) add(now time.Time, digest []uint32) {
	m, names := c.plan.Model, c.plan.Program.Digest
	if len(digest) != len(names) || len(c.shape.Features) != len(m.Features) {
		return
	}
	fields := make(map[string]uint32, len(names))
	for i, name := range names {
		fields[name] = digest[i]
	}
	sample := Sample{Time: now.UTC().Truncate(time.Millisecond), Values: make([]float64, len(m.Features))}
	if class := int(fields[program.Class(0)]); class > 0 && class <= len(m.Tasks[0].Classes) {
		sample.Class = m.Tasks[0].Classes[class-1]
	}
	if c.limits.Class != "" && sample.Class != c.limits.Class {
		return
	}
	for i, feature := range m.Features {
		sample.Values[i] = feature.Decode(fields[c.shape.Features[i]] & feature.Max())
	}
	if c.limits.FlowKeys && len(c.shape.Key) > 0 {
		sample.Key = keyOf(func(source model.Source) uint32 { return fields[string(source)] })
	}
	c.samples.Rows = append(c.samples.Rows, sample)
}

func keyOf(value func(model.Source) uint32) *FlowKey {
	end := func(port model.Source, words ...model.Source) netip.AddrPort {
		if value(model.IsIPv6) == 0 {
			words = words[3:]
		}
		var bytes []byte
		for _, word := range words {
			bytes = binary.BigEndian.AppendUint32(bytes, value(word))
		}
		address, _ := netip.AddrFromSlice(bytes) // 4 or 16 bytes
		return netip.AddrPortFrom(address, uint16(value(port)))
	}
	return &FlowKey{
		Source:      end(model.SrcPort, model.SrcAddr0, model.SrcAddr1, model.SrcAddr2, model.SrcAddr3),
		Destination: end(model.DstPort, model.DstAddr0, model.DstAddr1, model.DstAddr2, model.DstAddr3),
		Protocol:    uint8(value(model.Protocol)),
	}
}

// UnknownSampleGap is the least time between two collections of a novelty model's unknown flows.
const UnknownSampleGap = 10 * time.Minute

// HasUnknown reports whether a window holds flows that a novelty model gave to no known class.
// They are worth sampling, with Sampling.Class, even without an alarm.
func (w *Window) HasUnknown(m *model.Model) bool {
	return m.Network != nil && m.Network.Novelty != nil && w.Classes[model.UnknownClass] > 0
}
