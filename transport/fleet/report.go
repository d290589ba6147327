package fleet

import (
	"encoding/json"
	"time"
)

// MaxReportBytes bounds an encoded Report.
const MaxReportBytes = 900 << 10

// ReportKind says what a report's payload is.
type ReportKind string

// The kinds of report. A window that raises an alarm is sent once, as an Alarm.
const (
	Window  ReportKind = "window"
	Alarm   ReportKind = "alarm"
	Samples ReportKind = "samples"
)

// Report is an observation of a switch's traffic. It can be spooled as JSON.
type Report struct {
	// Version and Switch are filled in by the Link.
	Version int    `json:"version"`
	Switch  string `json:"switch"`
	// ID is unique among a switch's reports, and the same each time that one is sent again.
	ID   string     `json:"id"`
	Kind ReportKind `json:"kind"`
	Time time.Time  `json:"time"`
	// Model is the digest of the model that was running.
	Model string `json:"model,omitempty"`
	// Payload is a window or a batch of samples, as package drift defines them.
	Payload json.RawMessage `json:"payload"`
}

// DecodeReport reads a report message.
func DecodeReport(data []byte) (Report, error) {
	var report Report
	if err := decodeMessage(data, MaxReportBytes, &report, &report.Version); err != nil {
		return Report{}, err
	}
	return report, CheckName(report.Switch)
}
