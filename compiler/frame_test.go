package compiler_test

import (
	"net/netip"
	"strings"
	"testing"

	"coppice/compiler"
	"coppice/model"
	"coppice/model/treetest"
)

func TestBadSettingsAreRefusedByName(t *testing.T) {
	m := treetest.Grow(1, treetest.Spec{Leaves: 2})
	for want, settings := range map[string]compiler.Settings{
		`class "attack", but the model's classes are ["0" "1"]`: {Policies: map[string]compiler.Policy{"attack": "drop"}},
		`"dscp=64" is none of`: {Policies: map[string]compiler.Policy{"1": "dscp=64"}},
		`"drop=1" is none of`:  {Policies: map[string]compiler.Policy{"1": "drop=1"}},
		"quality floor is 90":  {QualityFloor: 90},
		"port 512 is over":     {PortMap: map[uint32]uint32{1: 512}},
		"prefix 1 is empty":    {Exempt: []netip.Prefix{{}}},
	} {
		if err := settings.Validate(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFeatureLayoutFollowsWhatIsCarried(t *testing.T) {
	layout := func(features ...model.Feature) uint32 {
		return compiler.FeatureLayout(&model.Model{Features: features})
	}
	rtt, ttl := model.Feature{Name: "rtt", Bits: 12}, model.Feature{Name: "ttl", Bits: 8, Header: model.TTL}
	if layout(rtt) != layout(ttl, rtt) {
		t.Error("a header feature changes the layout")
	}
	if layout(rtt) == layout(model.Feature{Name: "rtt", Bits: 13}) || layout(rtt) == layout(model.Feature{Name: "jitter", Bits: 12}) {
		t.Error("another carried feature has the same layout")
	}
}
