package drift

import "math"

// counts is a histogram's counts, in a form that can be pooled and scaled.
type counts []float64

func countsOf(whole []uint64) counts {
	c := make(counts, len(whole))
	for i, n := range whole {
		c[i] = float64(n)
	}
	return c
}

func (c counts) total() (sum float64) {
	for _, n := range c {
		sum += n
	}
	return sum
}

func (c counts) scaled(factor float64) counts {
	result := make(counts, len(c))
	for i, n := range c {
		result[i] = n * factor
	}
	return result
}

func pooled(histograms []counts) counts {
	sum := make(counts, len(histograms[0]))
	for _, histogram := range histograms {
		for i, n := range histogram {
			sum[i] += n
		}
	}
	return sum
}

// variation is the total variation distance: the share of one histogram that must change bins to match the other.
func variation(a, b counts) (distance float64) {
	n, m := a.total(), b.total()
	if n == 0 || m == 0 {
		return 0
	}
	for i := range a {
		distance += math.Abs(a[i]/n-b[i]/m) / 2
	}
	return distance
}

// likelihoodRatio is the G statistic for two samples of any sizes. If both come
// from one distribution, it is close to chi-squared with the returned degrees of freedom.
func likelihoodRatio(a, b counts) (g, freedom float64) {
	n, m := a.total(), b.total()
	term := func(seen, expected float64) float64 {
		if seen == 0 {
			return 0
		}
		return 2 * seen * math.Log(seen/expected)
	}
	for i := range a {
		if share := (a[i] + b[i]) / (n + m); share > 0 {
			g += term(a[i], n*share) + term(b[i], m*share)
			freedom++
		}
	}
	return max(g, 0), max(freedom-1, 1)
}

// critical is the value that chi-squared exceeds with a given chance, by Wilson and Hilferty's cube.
func critical(freedom, chance float64) float64 {
	z, variance := math.Sqrt2*math.Erfcinv(2*max(chance, 1e-15)), 2/(9*freedom)
	return freedom * math.Pow(1-variance+z*math.Sqrt(variance), 3)
}
