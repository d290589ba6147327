package exporter

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"coppice/agent/drift"
	"coppice/resources"
	"coppice/transport/fleet"
)

// metric is a family with a series or more for each switch.
type metric struct {
	description *prometheus.Desc
	kind        prometheus.ValueType
}

func define(name, help string, labels ...string) metric {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return metric{prometheus.NewDesc("coppice_"+name, help, append([]string{"switch"}, labels...), nil), kind}
}

var (
	connected = prometheus.NewDesc("coppice_nats_connected", "Whether the exporter reaches NATS.", nil, nil)

	up             = define("switch_up", "Whether the agent is reporting.")
	lastSeen       = define("switch_last_seen_timestamp_seconds", "When its last status arrived.")
	generation     = define("switch_generation", "The last instruction that it has finished with.")
	problem        = define("switch_problem", "Something that is wrong.", "code", "severity")
	budgetStages   = define("budget_stages", "Stages that the classifier may use.")
	budgetRules    = define("budget_rules", "Entries that it may use, where they are limited.")
	modelInfo      = define("model_info", "The model that runs.", "digest", "name", "encoding")
	quality        = define("plan_quality", "The plan's estimated quality.", "metric")
	planStages     = define("plan_stages", "Stages that the plan uses.")
	planEntries    = define("plan_entries", "Entries of one copy of the model.")
	planRounds     = define("plan_rounds", "Most passes of a packet.")
	enforcing      = define("plan_enforcing", "Whether policies act on packets.")
	adaptSeconds   = define("last_adaptation_seconds", "How long the last adaptation took.")
	adaptations    = define("adaptations_total", "Adaptations since the agent started.")
	reloads        = define("reloads_total", "Program loads since the agent started.")
	packets        = define("packets_total", "Packets by verdict.", "class")
	unclassified   = define("unclassified_packets_total", "Packets with no verdict.")
	droppedReports = define("dropped_reports_total", "Reports lost while NATS was away.")

	drifted         = define("drift_active", "Whether the traffic is still unlike the baseline after an alarm.")
	distance        = define("drift_distance", "The last window's distance from what was expected.")
	threshold       = define("drift_threshold", "The distance that raises an alarm.")
	featureDistance = define("drift_feature_distance", "The share of packets that changed bins.", "feature", "from")
	alarms          = define("drift_alarms_total", "Alarms that this exporter has read.")
)

// series sends one switch's metrics.
type series struct {
	out  chan<- prometheus.Metric
	name string
}

func (s series) add(m metric, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.description, m.kind, value, append([]string{s.name}, labels...)...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.description, err)
	}
	s.out <- sample
}

func number(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

func (s series) ofStatus(member fleet.Member) {
	s.add(up, number(!member.Away()))
	s.add(lastSeen, float64(member.LastSeen.Unix()))
	s.add(generation, float64(member.Generation))
	s.add(adaptations, float64(member.Adaptations))
	s.add(reloads, float64(member.Reloads))
	s.add(droppedReports, float64(member.DroppedReports))
	s.add(unclassified, float64(member.Unclassified))
	for class, count := range member.Packets {
		s.add(packets, float64(count), class)
	}
	for _, p := range member.Problems {
		severity := "error"
		if p.Warning {
			severity = "warning"
		}
		s.add(problem, 1, string(p.Code), severity)
	}
	if chip, err := resources.ChipOf(member.Budget.Chip); err == nil && member.Budget.Chip != "" {
		s.add(budgetStages, float64(member.Budget.StageLimit(chip)))
	}
	if member.Budget.Rules > 0 {
		s.add(budgetRules, float64(member.Budget.Rules))
	}
	if member.Running != nil {
		s.ofRunning(*member.Running)
	}
}

func (s series) ofRunning(running fleet.Running) {
	plan := running.Plan
	s.add(modelInfo, 1, running.Model, running.ModelName, plan.Encoding)
	s.add(quality, plan.Quality, string(plan.Metric))
	s.add(planStages, float64(plan.Stages))
	s.add(planEntries, float64(plan.Entries))
	s.add(planRounds, float64(plan.Rounds))
	s.add(enforcing, number(running.Enforcing))
	s.add(adaptSeconds, running.AdaptMillis/1e3)
}

func (s series) ofWindow(window drift.Window) {
	s.add(drifted, number(window.State == drift.Drifted))
	s.add(distance, window.Distance)
	s.add(threshold, window.Threshold)
	for _, histogram := range window.Histograms {
		s.add(featureDistance, histogram.FromBaseline, histogram.Feature, "baseline")
		s.add(featureDistance, histogram.FromPrevious, histogram.Feature, "previous")
	}
}
