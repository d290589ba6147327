package sweep

import (
	"bytes"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// SVG draws the two curves side by side.
func (s *Sweep) SVG(metric string) ([]byte, error) {
	byStages, err := chart(s.Stages, "stages", metric)
	if err != nil {
		return nil, err
	}
	byRules, err := chart(s.Rules, "rules", metric)
	if err != nil {
		return nil, err
	}
	canvas := vgsvg.New(28*vg.Centimeter, 10*vg.Centimeter)
	const pad = vg.Centimeter / 2
	tiles := draw.Tiles{Rows: 1, Cols: 2, PadX: 2 * pad, PadTop: pad, PadRight: pad}
	places := plot.Align([][]*plot.Plot{{byStages, byRules}}, tiles, draw.New(canvas))
	byStages.Draw(places[0][0])
	byRules.Draw(places[0][1])
	var svg bytes.Buffer
	_, err = canvas.WriteTo(&svg)
	return svg.Bytes(), err
}

func chart(points []Point, limit, metric string) (*plot.Plot, error) {
	var (
		ours, papers plotter.XYs
		labels       []string
	)
	for i, point := range points {
		labels = append(labels, strconv.Itoa(point.Limit))
		// A one-leaf plan's score would squash the rest of the scale.
		if point.Coppice != nil && point.Coppice.Leaves != 1 {
			ours = append(ours, plotter.XY{X: float64(i), Y: point.Coppice.Quality})
		}
		if point.Paper != nil && point.Paper.Leaves != 1 {
			papers = append(papers, plotter.XY{X: float64(i), Y: point.Paper.Quality})
		}
	}
	p := plot.New()
	p.Add(plotter.NewGrid())
	p.NominalX(labels...)
	p.X.Label.Text, p.Y.Label.Text = limit, metric
	curves := []any{"Coppice", ours}
	if len(papers) > 0 {
		curves = append(curves, "Dryad paper", papers)
	}
	return p, plotutil.AddLinePoints(p, curves...)
}
