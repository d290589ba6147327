package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ReloadMode says when the agent may replace the device's program, which interrupts traffic.
type ReloadMode string

// The modes. InWindow is WhenRequired inside the maintenance window, and Never outside it.
const (
	Never        ReloadMode = "never"
	WhenRequired ReloadMode = "when-required"
	InWindow     ReloadMode = "window"
)

// ReloadConfig is the operator's setting for reloads.
type ReloadConfig struct {
	// When is by default InWindow if there is a window; else Never for a guest, and WhenRequired otherwise.
	When   ReloadMode `toml:"when"`
	Window Window     `toml:"window"`
	// Margin is the gain in quality that is worth a reload.
	Margin float64 `toml:"margin"`
	// Settle is how long a rule budget must last before a shape that spends it better is worth a reload.
	Settle time.Duration `toml:"settle"`
	// ReplaceForeign lets the agent replace a program that it did not install.
	ReplaceForeign bool `toml:"replace_foreign"`
}

func (r ReloadConfig) validate() error {
	return cmp.Or(
		oneOf("reload.when", r.When, Never, WhenRequired, InWindow),
		refuseIf(r.When == InWindow && !r.Window.set(), `reload.when is "window", so set reload.window, as in "Sun 02:00-04:00"`),
		refuseIf(r.When == WhenRequired && r.Window.set(), `reload.window has no effect with "when-required"; set reload.when to "window"`),
		within("reload.settle", r.Settle, 0, 30*24*time.Hour),
		within("reload.margin", r.Margin, 0, 1),
	)
}

func (c Config) reloadMode() ReloadMode {
	switch {
	case c.Reload.When != "":
		return c.Reload.When
	case c.Reload.Window.set():
		return InWindow
	case c.Host.guest():
		return Never
	}
	return WhenRequired
}

// Window is a maintenance window in the switch's local time, written as in
// "02:00-04:00" or "Sat,Sun 23:00-01:00". The days are those on which it opens.
type Window struct {
	text          string
	days          []time.Weekday
	opens, closes time.Duration
}

// UnmarshalText reads a window.
func (w *Window) UnmarshalText(text []byte) error {
	*w = Window{text: strings.TrimSpace(string(text))}
	if !w.set() {
		return nil
	}
	start, end, _ := strings.Cut(w.text, "-")
	words := strings.Fields(strings.ReplaceAll(start, ",", " "))
	ok := len(words) > 0
	if ok {
		var opens, closes bool
		w.opens, opens = timeOfDay(words[len(words)-1])
		w.closes, closes = timeOfDay(strings.TrimSpace(end))
		ok = opens && closes && w.opens != w.closes && w.setDays(words[:len(words)-1])
	}
	return refuseIf(!ok, fmt.Sprintf(`the window %q is not like "02:00-04:00" or "Sat,Sun 23:00-01:00"`, text))
}

func (w *Window) setDays(names []string) bool {
	for _, name := range names {
		for day := time.Sunday; day <= time.Saturday; day++ {
			if strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3]) {
				w.days = append(w.days, day)
			}
		}
	}
	return len(w.days) == len(names)
}

func timeOfDay(text string) (time.Duration, bool) {
	if text == "24:00" {
		return 24 * time.Hour, true
	}
	t, err := time.Parse("15:04", text)
	return sinceMidnight(t), err == nil
}

func sinceMidnight(t time.Time) time.Duration {
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
}

func (w Window) set() bool { return w.text != "" }

func (w Window) String() string { return w.text }

// Contains reports whether the window is open.
func (w Window) Contains(now time.Time) bool {
	opensOn := func(day time.Time) bool { return len(w.days) == 0 || slices.Contains(w.days, day.Weekday()) }
	clock := sinceMidnight(now)
	if w.opens <= w.closes {
		return clock >= w.opens && clock < w.closes && opensOn(now)
	}
	return clock >= w.opens && opensOn(now) || clock < w.closes && opensOn(now.AddDate(0, 0, -1))
}
