package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"coppice/agent/drift"
	"coppice/compiler"
	"coppice/compiler/p4c"
	"coppice/model"
	"coppice/resources"
	"coppice/transport/fleet"
)

// Config is the agent's configuration file.
type Config struct {
	Name   string            `toml:"name"`
	Labels map[string]string `toml:"labels"`
	// StateDir is empty to keep nothing on disk.
	StateDir string `toml:"state_dir"`
	// StatusFile, if set, always holds the status as JSON.
	StatusFile string `toml:"status_file"`
	// BudgetFile is watched, and tightens Budget.
	BudgetFile string           `toml:"budget_file"`
	Budget     resources.Budget `toml:"budget"`

	NATS     NATSConfig     `toml:"nats"`
	Trust    fleet.Trust    `toml:"trust"`
	Model    ModelConfig    `toml:"model"`
	Device   DeviceConfig   `toml:"device"`
	Host     HostConfig     `toml:"host"`
	Compiler CompilerConfig `toml:"compiler"`
	Reload   ReloadConfig   `toml:"reload"`
	Reports  ReportConfig   `toml:"reports"`
	Drift    DriftConfig    `toml:"drift"`
}

// NATSConfig says how to reach the fleet. With no URL the agent runs alone.
type NATSConfig struct {
	fleet.Connection
	// VRF is the network device to which the NATS socket, and no other, is bound.
	VRF       string        `toml:"vrf"`
	Heartbeat time.Duration `toml:"heartbeat"`
}

// ModelConfig is a local model. It runs whenever the fleet assigns none.
type ModelConfig struct {
	// File is watched.
	File         string                     `toml:"file"`
	Programs     []string                   `toml:"programs"`
	Metric       model.Metric               `toml:"metric"`
	Paper        bool                       `toml:"paper"`
	Policies     map[string]compiler.Policy `toml:"policies"`
	QualityFloor float64                    `toml:"quality_floor"`
	Confidence   float64                    `toml:"confidence"`
}

// DeviceKind is a kind of server on a switch.
type DeviceKind string

// The kinds of device. The empty kind is the simulator if the device says so, and else BMv2.
const (
	Simulator DeviceKind = "simulator"
	BMv2      DeviceKind = "bmv2"
	Stratum   DeviceKind = "stratum"
	SDE       DeviceKind = "sde"
	BFRuntime DeviceKind = "bfrt"
)

// DeviceConfig says how to reach the switch's data plane.
type DeviceConfig struct {
	Kind DeviceKind `toml:"kind"`
	// Address and ID follow from Kind unless they are set.
	Address    string  `toml:"address"`
	ID         *uint64 `toml:"id"`
	Role       string  `toml:"role"`
	ElectionID uint64  `toml:"election_id"`
	// ClientID is for BF Runtime, as Role and ElectionID are for P4Runtime.
	ClientID uint32 `toml:"client_id"`
	// TLS is implied by any of the four after it.
	TLS         bool   `toml:"tls"`
	CA          string `toml:"ca"`
	Certificate string `toml:"certificate"`
	Key         string `toml:"key"`
	ServerName  string `toml:"server_name"`
	// Interfaces are the data interfaces whose speed gives alpha.
	Interfaces []string `toml:"interfaces"`
	// Poll is the time between readings of the counters and the links.
	Poll  time.Duration `toml:"poll"`
	Drain time.Duration `toml:"drain"`
}

// CompilerConfig says how to run p4c.
type CompilerConfig struct {
	Path     string        `toml:"path"`
	Timeout  time.Duration `toml:"timeout"`
	CacheDir string        `toml:"cache_dir"`
	CacheMB  int64         `toml:"cache_mb"`
	// Ahead compiles likely next shapes at low priority.
	Ahead bool `toml:"ahead"`
}

// ReportConfig bounds the reports that wait for NATS.
type ReportConfig struct {
	SpoolMB int64 `toml:"spool_mb"`
}

// DriftConfig says how traffic is watched.
type DriftConfig struct {
	Window time.Duration `toml:"window"`
	drift.Sensitivity
	// SampleRows is how many feature rows are collected after an alarm.
	SampleRows int `toml:"sample_rows"`
}

// DefaultConfig is the configuration of an empty file.
func DefaultConfig() Config {
	name, _ := os.Hostname() // Validate refuses an empty name
	return Config{
		Name:     name,
		Device:   DeviceConfig{Poll: 5 * time.Second},
		Compiler: CompilerConfig{Timeout: p4c.DefaultTimeout, CacheMB: p4c.DefaultCacheBytes >> 20, Ahead: true},
		Reload:   ReloadConfig{Margin: 0.005, Settle: 5 * time.Minute},
		Reports:  ReportConfig{SpoolMB: 16},
		Drift:    DriftConfig{Window: drift.DefaultWindow, SampleRows: drift.DefaultSampleRows},
	}
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	const mostMB = 1 << 20
	return cmp.Or(
		about("name", fleet.CheckName(c.Name)),
		refuseIf(c.NATS.URL == "" && c.Model.File == "", "there is no source of models: set nats.url (--nats) or model.file (--model)"),
		about("trust.keys", c.Trust.Check()),
		about("budget", validateOn(resources.BMv2, c.Budget)), // the roomiest, until the chip is known
		oneOf("model.metric", c.Model.Metric, model.F1, model.Accuracy, model.Precision, model.Recall),
		refuseIf(c.Model.File == "" && len(c.Model.Policies)+len(c.Model.Programs) > 0,
			"model.policies and model.programs are for model.file; a pushed model brings its own"),
		oneOf("device.kind", c.Device.Kind, Simulator, BMv2, Stratum, SDE, BFRuntime),
		c.Host.validate(),
		c.Reload.validate(),
		within("device.poll", c.Device.Poll, time.Millisecond, time.Minute),
		within("device.drain", c.Device.Drain, 0, time.Minute),
		within("nats.heartbeat", c.NATS.Heartbeat, 0, time.Hour),
		within("compiler.timeout", c.Compiler.Timeout, time.Millisecond, 24*time.Hour),
		within("drift.window", c.Drift.Window, time.Millisecond, 24*time.Hour),
		within("compiler.cache_mb", c.Compiler.CacheMB, 1, mostMB),
		within("reports.spool_mb", c.Reports.SpoolMB, 1, mostMB),
		within("model.quality_floor", c.Model.QualityFloor, 0, 1),
		about("drift", c.Drift.Check()),
		within("drift.sample_rows", c.Drift.SampleRows, 0, 1<<20),
	)
}

func about(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", key, err)
}

func refuseIf(wrong bool, message string) error {
	if wrong {
		return errors.New(message)
	}
	return nil
}

func oneOf[T ~string](key string, value T, choices ...T) error {
	return refuseIf(value != "" && !slices.Contains(choices, value), fmt.Sprintf("%s is %q; use one of %q", key, value, choices))
}

func within[T cmp.Ordered](key string, value, least, most T) error {
	inside := value >= least && value <= most // false for NaN
	return refuseIf(!inside, fmt.Sprintf("%s is %v; use from %v to %v", key, value, least, most))
}

// PortMap gives the built-in host's egress port for each ingress port.
type PortMap map[uint32]uint32

// UnmarshalTOML reads a table such as { 0 = 1, 1 = 0 }, whose keys TOML makes text.
func (m *PortMap) UnmarshalTOML(value any) error {
	table, isTable := value.(map[string]any)
	*m = PortMap{}
	for key, value := range table {
		in, badIn := strconv.ParseUint(key, 10, 32)
		out, badOut := strconv.ParseUint(fmt.Sprint(value), 10, 32)
		if badIn != nil || badOut != nil {
			return fmt.Errorf("%q = %v is not a pair of port numbers", key, value)
		}
		(*m)[uint32(in)] = uint32(out)
	}
	return refuseIf(!isTable, "write the port map as { 0 = 1, 1 = 0 }")
}
