package drift

import (
	"encoding/json"
	"fmt"

	"coppice/model"
)

// DecodeWindow reads a window that a switch published. It is safe on any bytes.
func DecodeWindow(data []byte) (w Window, err error) {
	err = json.Unmarshal(data, &w)
	if err := checkFormat(err, w.Format); err != nil {
		return Window{}, err
	}
	if len(w.Histograms) > model.MaxFeatures {
		return Window{}, fmt.Errorf("%d histograms are over the limit of %d", len(w.Histograms), model.MaxFeatures)
	}
	for _, h := range w.Histograms {
		bins := len(h.Edges) + 1
		if bins > model.MaxBins || len(h.Counts) != bins ||
			len(h.Baseline) != 0 && len(h.Baseline) != bins || len(h.RealEdges) != 0 && len(h.RealEdges) != len(h.Edges) {
			return Window{}, fmt.Errorf("the edges and counts of %.80q do not agree", h.Feature)
		}
	}
	return w, nil
}

// DecodeSamples is DecodeWindow for samples.
func DecodeSamples(data []byte) (s Samples, err error) {
	err = json.Unmarshal(data, &s)
	if err := checkFormat(err, s.Format); err != nil {
		return Samples{}, err
	}
	for i, row := range s.Rows {
		if len(row.Values) != len(s.Features) {
			return Samples{}, fmt.Errorf("sample %d has %d values for %d features", i, len(row.Values), len(s.Features))
		}
	}
	return s, nil
}

func checkFormat(decoding error, format int) error {
	if format > Format || decoding == nil && format != Format {
		return fmt.Errorf("the report has format %d, and this Coppice reads %d", format, Format)
	}
	return decoding
}
