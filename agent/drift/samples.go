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

// Collection gathers the samples that follow one alarm.
type Collection struct {
	Samples Samples

	model  *model.Model
	limits Sampling
	every  float64
	until  time.Time
}

// NewCollection starts the time of a collection, whose rate follows from the alarm's window.
func NewCollection(m *model.Model, alarm Window, limits Sampling) *Collection {
	limits = limits.withDefaults(len(m.Features))
	c := &Collection{
		Samples: Samples{Format: Format, Alarm: alarm.End, Label: m.Tasks[0].Name},
		model:   m, limits: limits, every: max(1, limits.every(alarm)), until: time.Now().Add(limits.Time),
	}
	for _, feature := range m.Features {
		c.Samples.Features = append(c.Samples.Features, feature.Name)
	}
	return c
}

// Run has the device's sampler on until there are enough rows, the time is up or the context
// ends. End it before an install; if the model is still the same, it can then be run again.
func (c *Collection) Run(ctx context.Context, dev device.Device, p *program.Program) error {
	shape, hasSampler := histogram.SamplerOf(p)
	source, hasDigests := dev.(device.DigestSource)
	if !hasSampler || !hasDigests {
		return ErrNoSampler
	}
	digests, err := source.Digests(ctx)
	if err != nil {
		return fmt.Errorf("enabling the digest: %w", err)
	}
	for len(digests) > 0 {
		<-digests // left from an earlier run
	}
	running := collector{c, dev, p, shape}
	return errors.Join(running.run(ctx, digests), running.sampleEvery(ctx, 0))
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

// collector is one run of a Collection.
type collector struct {
	*Collection
	device  device.Device
	program *program.Program
	shape   histogram.Sampler
}

// sampleEvery outlasts the context, so that a write is never left half known and the sampler can be turned off.
func (c *collector) sampleEvery(ctx context.Context, n float64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	table, entry := histogram.SampleEvery(c.program, uint32(min(math.Ceil(n), math.MaxInt32)))
	if err := c.device.Write(ctx, []device.Write{{Change: device.Modify, Table: table, Entry: entry}}); err != nil {
		return fmt.Errorf("setting the sampler: %w", err)
	}
	return nil
}

// run halves the sampler's share whenever a second brings twice the rate that is allowed.
func (c *collector) run(ctx context.Context, digests <-chan []uint32) error {
	err := c.sampleEvery(ctx, c.every)
	timeUp, second, inSecond := time.After(time.Until(c.until)), time.Now(), 0
	for err == nil && len(c.Samples.Rows) < c.limits.Rows {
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
				c.every, second, inSecond = 2*c.every, now, 0
				err = c.sampleEvery(ctx, c.every)
			}
		}
	}
	return err
}

func (c *collector) add(now time.Time, digest []uint32) {
	m, names := c.model, c.program.Digest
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
	c.Samples.Rows = append(c.Samples.Rows, sample)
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
