package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"coppice/resources"
)

const maxTOMLBytes = 1 << 20

// LoadConfig reads a configuration file over the defaults. Its relative paths start at its own directory.
func LoadConfig(path string) (Config, error) {
	config := DefaultConfig()
	keys, err := readTOML(path, &config)
	if err == nil {
		err = about(path, checkStatedLimits(keys, config.Budget, "budget"))
	}
	for _, setting := range config.paths() {
		if *setting != "" && !filepath.IsAbs(*setting) {
			*setting = filepath.Join(filepath.Dir(path), *setting)
		}
	}
	return config, err
}

func (c *Config) paths() []*string {
	paths := []*string{
		&c.StateDir, &c.StatusFile, &c.BudgetFile, &c.Model.File, &c.Host.Program, &c.Compiler.CacheDir,
		&c.NATS.Credentials, &c.NATS.NKey, &c.NATS.CA, &c.NATS.Certificate, &c.NATS.Key,
		&c.Device.CA, &c.Device.Certificate, &c.Device.Key,
	}
	if strings.ContainsRune(c.Compiler.Path, filepath.Separator) { // a bare name is looked up on PATH
		paths = append(paths, &c.Compiler.Path)
	}
	for _, list := range [][]string{c.Model.Programs, c.Host.IncludeDirs} {
		for i := range list {
			paths = append(paths, &list[i])
		}
	}
	return paths
}

// readBudget reads a budget file. One that states nothing is refused, since a
// file that was cut short looks the same, and would lift every limit.
func readBudget(path string) (resources.Budget, error) {
	var budget resources.Budget
	keys, err := readTOML(path, &budget)
	if err != nil {
		return budget, err
	}
	if len(keys.Keys()) == 0 {
		return budget, fmt.Errorf("%s states no limit; for none, write rounds = 1", path)
	}
	return budget, about(path, checkStatedLimits(keys, budget))
}

// checkStatedLimits refuses a written zero, which in a Budget would mean no limit.
func checkStatedLimits(keys toml.MetaData, budget resources.Budget, table ...string) error {
	limits := map[string]int{"stages": budget.Stages, "rules": budget.Rules, "rounds": budget.Rounds}
	for _, key := range keys.Keys() {
		name := strings.ToLower(key[len(key)-1])
		if limit, isLimit := limits[name]; isLimit && limit == 0 && strings.EqualFold(key.String(), strings.Join(append(table, name), ".")) {
			return fmt.Errorf("%s is 0, in which nothing fits; leave it out for no limit", key)
		}
	}
	return nil
}

func readTOML(path string, into any) (toml.MetaData, error) {
	data, err := readLimited(path, maxTOMLBytes)
	if err != nil {
		return toml.MetaData{}, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return toml.MetaData{}, about(path, err)
	}
	keys, err := toml.Decode(string(text), into)
	if err != nil {
		return keys, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	for _, key := range keys.Undecoded() {
		return keys, fmt.Errorf("%s: unknown key %q", path, key.String())
	}
	return keys, checkDurations(path, keys)
}

// checkDurations refuses a bare number, which would be read as nanoseconds.
func checkDurations(path string, keys toml.MetaData) error {
	for _, key := range []string{"nats.heartbeat", "device.poll", "device.drain", "compiler.timeout", "reload.settle", "drift.window"} {
		if keys.Type(strings.Split(key, ".")...) == "Integer" {
			return fmt.Errorf(`%s: %s needs a unit, as in "30s"`, path, key)
		}
	}
	return nil
}

func readLimited(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d", path, info.Size(), limit)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, about(path, errors.Join(err, file.Close()))
}
