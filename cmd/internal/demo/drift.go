package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"coppice/agent/drift"
	"coppice/traffic/synthetic"
	"coppice/transport/fleet"
)

// shift changes the traffic, and keeps sending it until every switch that gets it has raised an alarm.
func (d *demo) shift(ctx context.Context) error {
	d.step("Shift the traffic: attacks and video begin to look different")
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	d.traffic = labelled(synthetic.Options{Seed: shiftedTestSeed, Packets: testPackets, Shift: 1})
	start, alarms, scores := time.Now(), map[string]drift.Window{}, map[string]tally{}
	for tick := time.Tick(window / 2); len(alarms) < len(d.shown()); <-tick {
		for _, s := range d.shown() {
			score, err := d.traffic.score(ctx, s)
			if err != nil {
				return err
			}
			scores[s.Name] = score
		}
		err := d.operator.Reports(ctx, fleet.ReportQuery{Kinds: []fleet.ReportKind{fleet.Alarm}}, func(report fleet.Report) error {
			var alarm drift.Window
			err := json.Unmarshal(report.Payload, &alarm)
			alarms[report.Switch] = alarm
			return err
		})
		if err != nil {
			return fmt.Errorf("waiting for a drift alarm: %w", err)
		}
	}
	for _, s := range d.shown() {
		alarm := alarms[s.Name]
		d.say("%s: accuracy falls to %s; alarm after %s names %s.",
			s.Name, scores[s.Name], alarm.End.Sub(start).Round(time.Millisecond), strings.Join(alarm.Moved, ", "))
	}
	return nil
}

func (d *demo) retrain(ctx context.Context) error {
	d.step("Train again, on the old packets and %d newly labelled ones, and push", trainingPackets)
	if err := d.train(ctx, synthetic.Options{Seed: shiftedTrainingSeed, Packets: trainingPackets, Shift: 1}); err != nil {
		return err
	}
	return d.push(ctx)
}
