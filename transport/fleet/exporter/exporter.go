// Package exporter shows a fleet's statuses and drift windows as Prometheus metrics.
package exporter

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"coppice/agent/drift"
	"coppice/transport/fleet"
)

// lookBack is how far a new exporter reads for each switch's last window.
const lookBack = 15 * time.Minute

// Exporter is a Prometheus collector.
type Exporter struct {
	operator *fleet.Operator
	roster   *fleet.Roster

	mutex   sync.Mutex
	windows map[string]drift.Window
	alarms  map[string]float64
}

// New returns an exporter of a roster's switches.
func New(operator *fleet.Operator, roster *fleet.Roster) *Exporter {
	return &Exporter{operator: operator, roster: roster, windows: map[string]drift.Window{}, alarms: map[string]float64{}}
}

// Handler serves /metrics.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e)
	mux := http.NewServeMux()
	// One switch's odd status must not hide the others.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	return mux
}

// FollowWindows keeps each switch's last drift window until the context ends.
func (e *Exporter) FollowWindows(ctx context.Context) error {
	query := fleet.ReportQuery{Kinds: []fleet.ReportKind{fleet.Window, fleet.Alarm}, Since: time.Now().Add(-lookBack), Follow: true}
	return e.operator.Reports(ctx, query, func(report fleet.Report) error {
		var window drift.Window
		if json.Unmarshal(report.Payload, &window) == nil {
			e.mutex.Lock()
			defer e.mutex.Unlock()
			e.windows[report.Switch] = window
			e.alarms[report.Switch] += number(window.Drift)
		}
		return nil
	})
}

// Describe implements prometheus.Collector. It sends nothing, since the series follow from the fleet.
func (e *Exporter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(connected, prometheus.GaugeValue, number(e.operator.Connected()))
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, member := range e.roster.Members() {
		s := series{out, member.Switch}
		s.ofStatus(member)
		if window, ok := e.windows[member.Switch]; ok {
			s.ofWindow(window)
			s.add(alarms, e.alarms[member.Switch])
		}
	}
}
