package cart

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"coppice/model"
	"coppice/traffic"
)

var (
	labelLike   = regexp.MustCompile(`(?i)^(label|class\d?|target|category|attack(_cat|_type)?)$`)
	identifying = regexp.MustCompile(`(?i)^(no\.?|row|index|time|unnamed: \d+)$|(^|[ _.])(id|timestamp|mac)($|[ _.])|(^|[ _.]|src|dst)(ip|addr(ess)?\d?)$`)
)

// Leaks warns of each feature that may give the label away: a model that leans on one scores well and then fails on other traffic.
func Leaks(ctx context.Context, data *traffic.Dataset) []string {
	const sampled, fewest, giveaway = 5000, 200, 0.995
	sample := data
	if data.Len() > sampled {
		random, rows := rand.New(rand.NewPCG(1, 1)), make([]int32, sampled)
		for i := range rows {
			rows[i] = int32((int64(i)*int64(data.Len()) + random.Int64N(int64(data.Len()))) / sampled)
		}
		sample = data.Subset(slices.Compact(rows))
	}
	var warnings []string
	for i, feature := range data.Features {
		reason := ""
		switch {
		case strings.Contains(string(feature.Header), "addr") || feature.Header == model.Time || feature.Carried() && identifying.MatchString(feature.Name):
			reason = "it looks like an identifier, an address or a time"
		case labelLike.MatchString(feature.Name):
			reason = "it looks like another label"
		case sample.Len() < fewest:
		case followsRows(sample.Columns[i]):
			reason = "it follows the order of the rows"
		case scoreAlone(ctx, sample, i) >= giveaway:
			reason = "it predicts the label almost perfectly by itself"
		}
		if reason != "" {
			warnings = append(warnings, fmt.Sprintf("feature %q may give the label away: %s; leave it out with --without", feature.Name, reason))
		}
	}
	return warnings
}

// followsRows reports whether a column of many values hardly ever falls.
func followsRows(column []uint32) bool {
	rises, falls := 0, 0
	for i := 1; i < len(column); i++ {
		if column[i] > column[i-1] {
			rises++
		} else if column[i] < column[i-1] {
			falls++
		}
	}
	return rises > len(column)/4 && falls < rises/100
}

// scoreAlone is the held-out F1 of a tree on one feature.
func scoreAlone(ctx context.Context, data *traffic.Dataset, feature int) float64 {
	alone := *data
	alone.Features, alone.Columns = data.Features[feature:][:1], data.Columns[feature:][:1]
	tree, err := Fit(ctx, &alone, Options{HoldOut: 0.3, MaxDepth: 12, KeepAll: true})
	if err != nil || tree.HeldOut == nil || len(tree.Nodes) == 1 {
		return 0
	}
	return tree.Tally().Score(model.F1)
}
