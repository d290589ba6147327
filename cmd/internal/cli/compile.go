package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"coppice/compiler"
	"coppice/model"
	"coppice/resources"
	"coppice/templates"
	"coppice/transport/byhand"
)

type compileCommand struct {
	Model        string         `arg:"" help:"Coppice model, or Dryad tree."`
	Arch         templates.Arch `required:"" enum:"tna,t2na,v1model" help:"P4 architecture: ${enum}."`
	Output       string         `short:"o" required:"" placeholder:"DIR" help:"Folder to write."`
	Host         string         `placeholder:"FILE" help:"Your own P4 program. The classifier is then written alone, as coppice.p4, for it to include."`
	budgetFlags  `embed:""`
	policyFlags  `embed:""`
	PortMap      map[uint32]uint32 `placeholder:"IN=OUT" mapsep:"," default:"1=2,2=1" help:"Where the built-in host sends each port's packets."`
	FeaturePorts []uint32          `placeholder:"PORT" help:"Ports on which a feature header is believed."`
}

func (compileCommand) Help() string {
	return "Example:\n\n  coppice compile model.json --stages 5 --arch tna -o build"
}

func (c *compileCommand) Run(ctx context.Context, con console) error {
	switch {
	case c.Arch == templates.T2NA && c.Chip != resources.BMv2, c.Arch == templates.TNA && c.Chip == resources.Tofino2:
		c.Arch, c.Chip = templates.T2NA, resources.Tofino2
	case c.Arch != templates.V1Model && c.Chip == resources.BMv2:
		return misuse{errors.New("a plan for --chip bmv2 needs --arch v1model")}
	}
	settings, err := c.settings()
	if err != nil {
		return err
	}
	settings.PortMap, settings.FeaturePorts = c.PortMap, c.FeaturePorts
	m, err := model.Load(c.Model)
	if err != nil {
		return err
	}
	request, p4Name := c.request(m), "program.p4"
	if c.Host != "" {
		host, err := os.ReadFile(c.Host)
		if err != nil {
			return err
		}
		if request.Hooks, err = templates.HooksOf(host); err != nil {
			return fmt.Errorf("%s: %w", c.Host, err)
		}
		request.Guest, p4Name = true, templates.GuestFile
	}
	a, err := adapt(ctx, request, c.Arch, settings)
	if err != nil {
		return err
	}
	if len(settings.Policies) > 0 && !a.plan.Enforces(settings) {
		fmt.Fprintln(con.log, "These entries only count: policies need a plan above the quality floor, and not --paper.")
	}
	if slices.ContainsFunc(m.Features, model.Feature.Carried) {
		fmt.Fprintf(con.log, "The feature header's layout number is %d, and it is believed on the ports %v.\n", compiler.FeatureLayout(m), c.FeaturePorts)
	}
	files, err := a.files(c.Arch)
	if err != nil {
		return err
	}
	files[p4Name] = a.p4
	if err := writeFiles(c.Output, files, con); err != nil {
		return err
	}
	return a.print(con.out, c.Chip)
}

// files returns what goes beside the P4 text.
func (a *adaptation) files(arch templates.Arch) (map[string][]byte, error) {
	var entries bytes.Buffer
	separator := "[\n"
	for table, rows := range a.entries {
		for _, entry := range rows {
			line, err := json.Marshal(a.plan.Program.List(table, entry))
			if err != nil {
				return nil, err
			}
			entries.WriteString(separator)
			entries.Write(line)
			separator = ",\n"
		}
	}
	entries.WriteString("\n]\n")
	report, err := json.MarshalIndent(a, "", "  ")
	files := map[string][]byte{"entries.json": entries.Bytes(), "report.json": append(report, '\n')}
	if arch == templates.V1Model {
		files["commands.txt"] = byhand.SwitchCLI(a.plan.Program, a.entries)
	} else {
		files["bfrt_install.py"] = byhand.BFRTPython(a.plan.Program, a.entries)
	}
	return files, err
}

func writeFiles(dir string, files map[string][]byte, con console) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := renameio.WriteFile(filepath.Join(dir, name), files[name], 0o644); err != nil {
			return err
		}
		fmt.Fprintln(con.log, "Wrote", filepath.Join(dir, name))
	}
	return nil
}
