package flowtest

import (
	"context"

	"coppice/compiler"
	"coppice/model"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator/simtest"
	"coppice/traffic"
	"coppice/train/cart"
)

// EveryKind names statistics of every quantity, aggregate and direction.
var EveryKind = []string{
	"length_min", "length_max", "length_sum", "length_mean", "length_dev", "duration", "gap_min", "gap_max", "gap_mean",
	"syn_count", "bwd_ack_count", "fwd_packets", "bwd_length_min", "fwd_length_mean", "bwd_length_dev", "fwd_gap_max",
	"bwd_gap_min", "bwd_gap_mean", "length_1", "length_3", "gap_2", "bwd_gap_4", "direction_2", "fwd_length_2", "dst_port_1", "ttl_mean", "dscp_min",
}

// Train fits a flow tree with a fallback to captures that lie in a folder for each class. No features means the usual ones.
func Train(tb simtest.TB, dir string, flow model.Flow, seed uint64, features ...string) *model.Model {
	tb.Helper()
	data, err := traffic.Read(traffic.Input{Paths: []string{dir}, Labels: []string{traffic.ByFolder}},
		traffic.Selection{Features: features, Flow: &flow, Fallback: true})
	must(tb, err)
	options := cart.Options{HoldOut: cart.DefaultHoldOut, Seed: seed}
	m, err := cart.Train(context.Background(), data, options)
	must(tb, err)
	must(tb, cart.AddFallback(context.Background(), m, data, options))
	must(tb, m.Validate())
	return m
}

// Plan is the best plan of a model within a budget.
func Plan(tb simtest.TB, m *model.Model, budget resources.Budget) *compiler.Plan {
	tb.Helper()
	result, err := search.Run(context.Background(), search.Request{Model: m, Budget: budget})
	must(tb, err)
	return result.Best
}

func must(tb simtest.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("%v", err)
	}
}
