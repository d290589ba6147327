// Package p4c builds programs with the P4 compiler, reads its report on the
// resources that they take, and caches the results.
package p4c

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"coppice/compiler/program"
	"coppice/resources"
	"coppice/templates"
	"coppice/transport/device"
)

// Names of the compiler's outputs in device.Pipeline.Files.
const (
	P4InfoFile = "p4info.bin"
	// BMv2File is for v1model; the others are for Tofino.
	BMv2File    = "program.json"
	ContextFile = "context.json"
	BFRTFile    = "bfrt.json"
	Tofino1File = "tofino.bin"
	Tofino2File = "tofino2.bin"
)

// DefaultTimeout is the time limit of a Compiler that states none.
const DefaultTimeout = 15 * time.Minute

// ErrNoCompiler means that the compiler is not installed.
var ErrNoCompiler = errors.New("no P4 compiler")

// Compiler runs p4c. Its zero value uses the one on PATH, with no cache.
type Compiler struct {
	// Path is the p4c driver of the open compiler, or an SDE's bf-p4c.
	Path    string
	Timeout time.Duration
	// LowPriority leaves the CPU to all other work, for programs compiled ahead of need.
	LowPriority bool
	Cache       *Cache
}

// Job is a program to build.
type Job struct {
	Program *program.Program
	Chip    resources.ChipName
	// Host is the main file of the operator's program, which includes templates.GuestFile.
	// If it is empty, the built-in host is used.
	Host string
	// IncludeDirs are searched for the host's own includes.
	IncludeDirs []string
	// TimeFromMAC is templates.Options.TimeFromMAC.
	TimeFromMAC bool
}

// Result is a built program.
type Result struct {
	Pipeline device.Pipeline
	// Report is nil for BMv2, which has no resources to report.
	Report *Report
	// Cached is set if the compiler did not have to run.
	Cached bool
}

// Build renders and compiles a program. If the compiler refuses it, the error is an *Error.
func (c *Compiler) Build(ctx context.Context, job Job) (*Result, error) {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	work, err := newWorkspace(job)
	if err != nil {
		return nil, err
	}
	defer work.remove()
	key, err := c.key(ctx, work)
	if err != nil {
		return nil, err
	}
	files, cached := c.Cache.get(key)
	if !cached {
		if files, err = c.compile(ctx, work); err != nil {
			return nil, err
		}
		c.Cache.put(key, files)
	}
	result := &Result{Pipeline: device.Pipeline{Program: job.Program, Files: files}, Cached: cached}
	if report, reported := files[reportFile]; reported {
		delete(files, reportFile)
		result.Report, err = ParseReport(report)
	}
	return result, err
}

// Probe compiles an operator's host program with an empty classifier, and returns
// the report on it, which is nil for BMv2. The job's Program is ignored.
func (c *Compiler) Probe(ctx context.Context, job Job) (*Report, error) {
	job.Program = templates.Placeholder()
	result, err := c.Build(ctx, job)
	if err != nil {
		return nil, err
	}
	return result.Report, nil
}

// Version is what the compiler says of itself.
func (c *Compiler) Version(ctx context.Context) (string, error) {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	output, err := c.run(ctx, "", "--version")
	return string(bytes.TrimSpace(output)), err
}

func (c *Compiler) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := cmp.Or(c.Timeout, DefaultTimeout)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the P4 compiler took over %v: %w", limit, context.DeadlineExceeded))
}

// key covers all that decides the outputs. An operator's host is preprocessed, so that its includes count too.
func (c *Compiler) key(ctx context.Context, work *workspace) (string, error) {
	if c.Cache == nil {
		return "", nil
	}
	version, err := c.Version(ctx)
	if err != nil {
		return "", err
	}
	source := work.source
	if work.Host != "" {
		if source, err = c.preprocess(ctx, work); err != nil {
			return "", err
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q %s", cacheFormat, version, work.arguments(), work.source, source))
	return hex.EncodeToString(sum[:]), nil
}

// preprocess returns the whole source. The Tofino driver prints it, and BMv2's leaves it in a file.
func (c *Compiler) preprocess(ctx context.Context, work *workspace) ([]byte, error) {
	printed, err := c.run(ctx, work.dir, append(work.arguments(), "-E")...)
	if err != nil || work.arch != templates.V1Model {
		return printed, err
	}
	return os.ReadFile(filepath.Join(work.dir, outputDir, mainFile+"i"))
}

func (c *Compiler) compile(ctx context.Context, work *workspace) (map[string][]byte, error) {
	log, err := c.run(ctx, work.dir, work.arguments()...)
	if err != nil {
		return nil, err
	}
	files, err := work.outputs()
	if err != nil {
		return nil, &Error{Summary: err.Error(), Log: string(log)}
	}
	annotation, err := work.Program.Annotation()
	if err != nil {
		return nil, err
	}
	if len(work.Program.Tables) > 0 && !bytes.Contains(files[P4InfoFile], []byte(annotation)) {
		return nil, fmt.Errorf("%s does not hold the classifier: it must include <%s> and apply the control Coppice", work.Host, templates.GuestFile)
	}
	return files, nil
}
