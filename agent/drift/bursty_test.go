package drift_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"coppice/internal/shareddata"
	"coppice/traffic"
)

// Whole captures of 13 devices come in a random order, so the stream is stationary in the
// long run, while a window may hold one device alone. Every alarm counts as false.
func TestBurstyPacketsRaiseFewAlarms(t *testing.T) {
	input := traffic.Input{Paths: []string{shareddata.Path(t, "captures/iot-sentinel")}, Labels: []string{traffic.ByFolder}}
	data, err := traffic.Read(input, traffic.Selection{})
	must(t, err)
	captures := make([][]int32, slices.Max(data.Files)+1)
	for row, file := range data.Files {
		captures[file] = append(captures[file], int32(row))
	}
	const windows = 200
	for _, size := range []int{100, 1000, 10_000} {
		random := rand.New(rand.NewPCG(1, uint64(size)))
		var stream []int32
		for len(stream) < windows*size {
			stream = append(stream, captures[random.IntN(len(captures))]...)
		}
		raised := alarms(judge(data, rowRange(data.Len()), stream[:windows*size], size))
		t.Logf("windows of %d packets: %d alarms in %d windows %v", size, len(raised), windows, raised)
		if len(raised) > windows/20 {
			t.Errorf("windows of %d packets: over 1 alarm in 20", size)
		}
	}
}
