package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"coppice/agent/bundle"
	"coppice/agent/state"
	"coppice/compiler"
	"coppice/model"
	"coppice/transport/fleet"
)

// work is an assignment with its files read and checked.
type work struct {
	assignment fleet.Assignment
	model      *model.Model
	bundles    []*bundle.Bundle
	settings   compiler.Settings
	// withdrawn work keeps the program, so that the switch forwards, and classifies nothing.
	withdrawn bool
	// next is the work of the assignment's Next, or nil.
	next *work
}

func (w *work) withdrawal() *work {
	withdrawn := *w
	withdrawn.withdrawn, withdrawn.next = true, nil
	return &withdrawn
}

// read puts the local files into a store, and returns the assignment that they amount to.
func (m ModelConfig) read(store *state.Store) (fleet.Assignment, error) {
	var files []fleet.Blob
	for _, path := range append([]string{m.File}, m.Programs...) {
		data, err := readLimited(path, model.MaxBytes)
		if err != nil {
			return fleet.Assignment{}, failure(fleet.BadModel, "put the file in place, readable by the agent", "%v", err)
		}
		files = append(files, store.Put(data))
	}
	return fleet.Assignment{
		Model: files[0], ModelName: filepath.Base(m.File), Programs: files[1:], Metric: m.Metric, Paper: m.Paper,
		Settings: compiler.Settings{Policies: m.Policies, QualityFloor: m.QualityFloor, Confidence: m.Confidence},
	}, nil
}

// open reads an assignment's files from the store. Its error is a Problem.
func (a *Agent) open(assignment fleet.Assignment) (*work, error) {
	return openWork(assignment, a.config.Host, a.store.Get, func(blob fleet.Blob, data []byte) (*model.Model, error) {
		if a.good != nil && a.good.assignment.Model == blob {
			return a.good.model, nil
		}
		return model.Decode(data)
	})
}

func openWork(assignment fleet.Assignment, host HostConfig, read func(fleet.Blob) ([]byte, bool), decode func(fleet.Blob, []byte) (*model.Model, error)) (*work, error) {
	w := &work{assignment: assignment, settings: host.addTo(assignment.Settings)}
	name := fmt.Sprintf("model %q", cmp.Or(assignment.ModelName, fleet.ShortDigest(assignment.Model.Digest)))
	data, held := read(assignment.Model)
	if !held {
		return nil, failure(fleet.BadModel, "push the model again", "%s is missing from the state directory, or damaged", name)
	}
	var err error
	if w.model, err = decode(assignment.Model, data); err != nil {
		return nil, failure(fleet.BadModel, "mend the model and send it again", "%s: %v", name, err)
	}
	if err := w.settings.Validate(w.model); err != nil {
		return nil, failure(fleet.BadSettings, "mend the policies and send the model again", "%s: %v", name, err)
	}
	if len(w.settings.FeaturePorts) == 0 && w.model.ReadsFeatures() && slices.ContainsFunc(w.model.Features, model.Feature.Carried) {
		return nil, failure(fleet.NoFeaturePorts, "name the ports in host.feature_ports", "%s has carried features, and no port is trusted to bring them", name)
	}
	for _, blob := range assignment.Programs {
		data, _ := read(blob)
		programs, err := bundle.Decode(data)
		if err != nil {
			return nil, failure(fleet.BadPrograms, "make the file with coppice bundle", "the programs of %s: %v", name, err)
		}
		w.bundles = append(w.bundles, programs)
	}
	if assignment.Next != nil {
		w.next, err = openWork(*assignment.Next, host, read, decode)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}
