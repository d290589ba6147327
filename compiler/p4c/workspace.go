package p4c

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"coppice/resources"
	"coppice/templates"
)

const (
	mainFile   = "program.p4"
	outputDir  = "out"
	reportFile = "resources.json"
)

type target struct {
	name    string
	options []string
	outputs []string
}

// The Tofino compiler writes its report only with -g. Given to the driver, that would turn on slow logs too.
var tofinoOptions = []string{"-Xp4c=-g", "--p4runtime-force-std-externs", "--program-name", "coppice"}

var targets = map[templates.Arch]target{
	templates.V1Model: {"bmv2", nil, []string{P4InfoFile, BMv2File}},
	templates.TNA:     {"tofino", tofinoOptions, []string{P4InfoFile, ContextFile, BFRTFile, Tofino1File, reportFile}},
	templates.T2NA:    {"tofino2", tofinoOptions, []string{P4InfoFile, ContextFile, BFRTFile, Tofino2File, reportFile}},
}

// workspace is the directory in which one job is compiled. Paths into it are
// relative, so that its name reaches neither the outputs nor the cache key.
type workspace struct {
	Job
	arch   templates.Arch
	dir    string
	source []byte
}

func newWorkspace(job Job) (*workspace, error) {
	_, err := resources.ChipOf(job.Chip)
	if err := cmp.Or(err, job.Program.Validate()); err != nil {
		return nil, err
	}
	w := &workspace{Job: job, arch: templates.ArchOf(job.Chip)}
	w.source, err = templates.Render(job.Program, w.arch, templates.Options{Guest: job.Host != "", TimeFromMAC: job.TimeFromMAC})
	if err != nil {
		return nil, err
	}
	inputs, err := w.inputs()
	if err != nil {
		return nil, err
	}
	if w.dir, err = os.MkdirTemp("", "coppice-p4c-"); err != nil {
		return nil, err
	}
	if err := w.fill(inputs); err != nil {
		w.remove()
		return nil, err
	}
	return w, nil
}

// inputs returns the files to compile.
func (w *workspace) inputs() (map[string][]byte, error) {
	if w.Host == "" {
		return map[string][]byte{mainFile: w.source}, nil
	}
	if _, err := os.Stat(w.Host); err != nil {
		return nil, fmt.Errorf("the host program: %w", err)
	}
	return map[string][]byte{templates.GuestFile: w.source, mainFile: []byte("#include \"host/main.p4\"\n")}, nil
}

// fill writes the inputs, and links to the operator's paths under plain names:
// the compiler's driver splits its arguments again, at spaces and quotes.
func (w *workspace) fill(inputs map[string][]byte) error {
	for name, data := range inputs {
		if err := os.WriteFile(filepath.Join(w.dir, name), data, 0o600); err != nil {
			return err
		}
	}
	if err := cmp.Or(os.Mkdir(filepath.Join(w.dir, outputDir), 0o700), os.Mkdir(filepath.Join(w.dir, "host"), 0o700)); err != nil {
		return err
	}
	for name, path := range w.links() {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		if err := os.Symlink(absolute, filepath.Join(w.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func includeLink(index int) string { return fmt.Sprint("include", index) }

func (w *workspace) includeDirs() []string {
	if w.Host == "" {
		return nil
	}
	return append([]string{filepath.Dir(w.Host)}, w.IncludeDirs...)
}

func (w *workspace) links() map[string]string {
	links := map[string]string{}
	for i, dir := range w.includeDirs() {
		links[includeLink(i)], links["host/main.p4"] = dir, w.Host
	}
	return links
}

func (w *workspace) remove() { _ = os.RemoveAll(w.dir) } // nothing more can be done about a temporary directory

func (w *workspace) arguments() []string {
	target := targets[w.arch]
	// The workspace is searched first, so a stale classifier beside the host cannot stand in for this one.
	arguments := []string{"--target", target.name, "--arch", string(w.arch), "-I", "."}
	for i := range w.includeDirs() {
		arguments = append(arguments, "-I", includeLink(i))
	}
	return slices.Concat(arguments, target.options, []string{"--p4runtime-files", outputDir + "/" + P4InfoFile, "-o", outputDir, mainFile})
}

// outputs collects the compiler's files by their base names, whatever the host calls its pipeline.
func (w *workspace) outputs() (map[string][]byte, error) {
	wanted, files := targets[w.arch].outputs, map[string][]byte{}
	err := filepath.WalkDir(filepath.Join(w.dir, outputDir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !slices.Contains(wanted, entry.Name()) {
			return err
		}
		if files[entry.Name()] != nil {
			return fmt.Errorf("it wrote more than one %s, and a host may have only one pipeline", entry.Name())
		}
		files[entry.Name()], err = os.ReadFile(path)
		return err
	})
	for _, name := range wanted {
		if err == nil && len(files[name]) == 0 {
			err = fmt.Errorf("it wrote no %s", name)
		}
	}
	return files, err
}
