package p4c

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"coppice/compiler/program"
	"coppice/resources"
)

// Usage is a number of stages and memory blocks.
type Usage struct {
	Stages     int `json:"stages"`
	TCAMBlocks int `json:"tcam_blocks"`
	SRAMBlocks int `json:"sram_blocks"`
}

// Report is what the Tofino compiler says that a whole P4 program takes.
type Report struct {
	Usage
	// PerStage has an element, of one stage, for each stage up to the last in use.
	PerStage []Usage `json:"per_stage"`
	// Objects holds each table, counter and register, by the compiler's name for it.
	Objects map[string]*resources.Placement `json:"objects"`
}

type block struct {
	Usages []struct {
		UsedBy string `json:"used_by"`
	}
}

// resourcesLog is the part of the compiler's resources.json that a Report needs.
type resourcesLog struct {
	Resources struct {
		MAU struct {
			Stages []struct {
				Number  int `json:"stage_number"`
				RAMs    struct{ SRAMs []block }
				TCAMs   struct{ TCAMs []block }
				Logical struct {
					IDs []struct {
						Table string `json:"table_name"`
					}
				} `json:"logical_tables"`
			} `json:"mau_stages"`
		}
	}
}

// mostStages bounds a stage's number. The compiler goes on past a chip's last before it gives up.
const mostStages = 256

// ParseReport reads the compiler's resources.json.
func ParseReport(data []byte) (*Report, error) {
	var log resourcesLog
	if err := json.Unmarshal(data, &log); err != nil {
		return nil, fmt.Errorf("the P4 compiler's report: %w", err)
	}
	if log.Resources.MAU.Stages == nil {
		return nil, errors.New("the P4 compiler's report lists no stages")
	}
	report := &Report{Objects: map[string]*resources.Placement{}}
	for _, stage := range log.Resources.MAU.Stages {
		if stage.Number < 0 || stage.Number >= mostStages {
			return nil, fmt.Errorf("the P4 compiler's report has a stage %d", stage.Number)
		}
		for _, id := range stage.Logical.IDs {
			report.add(id.Table, stage.Number, 0, 0)
		}
		for _, tcam := range stage.TCAMs.TCAMs {
			report.add(tcam.owner(), stage.Number, 1, 0)
		}
		for _, sram := range stage.RAMs.SRAMs {
			report.add(sram.owner(), stage.Number, 0, 1)
		}
	}
	return report, nil
}

func (b block) owner() string {
	if len(b.Usages) == 0 {
		return ""
	}
	return b.Usages[0].UsedBy
}

func (r *Report) add(name string, stage, tcam, sram int) {
	// What follows a dollar sign names a part of the table, such as its action data.
	if name, _, _ = strings.Cut(name, "$"); name == "" {
		return
	}
	if r.Objects[name] == nil {
		r.Objects[name] = &resources.Placement{Name: name, First: stage}
	}
	for ; r.Stages <= stage; r.Stages++ {
		r.PerStage = append(r.PerStage, Usage{Stages: 1})
	}
	object := r.Objects[name]
	object.First, object.Last = min(object.First, stage), max(object.Last, stage)
	object.TCAMBlocks, object.SRAMBlocks = object.TCAMBlocks+tcam, object.SRAMBlocks+sram
	r.PerStage[stage].addBlocks(tcam, sram)
	r.addBlocks(tcam, sram)
}

func (u *Usage) addBlocks(tcam, sram int) {
	u.TCAMBlocks += tcam
	u.SRAMBlocks += sram
}

// Classifier is what the program's own steps take, to set beside its resources.Layout.
func (r *Report) Classifier(p *program.Program) Usage {
	var usage Usage
	first := r.Stages
	for name, object := range r.Objects {
		if ownedBy(p, name) {
			first, usage.Stages = min(first, object.First), max(usage.Stages, object.Last+1)
			usage.addBlocks(object.TCAMBlocks, object.SRAMBlocks)
		}
	}
	usage.Stages = max(0, usage.Stages-first)
	return usage
}

func ownedBy(p *program.Program, object string) bool {
	first, end := p.GuestSteps()
	for _, step := range p.Steps[first:end] {
		if step.Table != "" && strings.HasSuffix(object, program.P4Table(step.Table)) ||
			step.Action != "" && strings.HasSuffix(object, program.P4Action(step.Action)) {
			return true
		}
	}
	return strings.Contains(object, program.P4Counter("")) || strings.Contains(object, program.P4Register(""))
}

// Free is the budget that a host program, as Probe reports it, leaves for a classifier.
// It counts none of the host's stages as free, though the compiler may well share
// them. It reports false if no stage is left.
func (r *Report) Free(chip resources.Chip) (resources.Budget, bool) {
	// The host acts on the verdict in a stage after the classifier's last.
	budget := resources.Budget{Chip: chip.Name, Stages: chip.Stages - max(r.Stages, 1)}
	for stage := range max(0, budget.Stages) {
		var used Usage
		if stage < len(r.PerStage) {
			used = r.PerStage[stage]
		}
		budget.TCAMBlocks = append(budget.TCAMBlocks, chip.TCAMBlocks-used.TCAMBlocks)
		budget.SRAMBlocks = append(budget.SRAMBlocks, chip.SRAMBlocks-used.SRAMBlocks)
	}
	return budget, budget.Stages > 0
}
