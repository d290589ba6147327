package agent

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"coppice/transport/fleet"
)

// intake turns instructions and local files into work.
type intake struct {
	// local is the assignment of the local model file; asked is the one being served.
	local, asked fleet.Assignment
	// wanted is nil while asked is on its way, bad or empty. good is what was last installed.
	wanted, good *work

	fetching  *task
	downloads chan download
	// awaited is set while a download is under way and has not failed for long.
	awaited bool
}

// download is the files of an assignment, or the latest reason why they have not come.
type download struct {
	files    [][]byte
	err      error
	failures int
}

// restore takes up the saved state.
func (a *Agent) restore(ctx context.Context) {
	a.downloads = make(chan download)
	if good := a.store.Good; good.Assignment.HasModel() {
		var err error
		if a.good, err = a.open(good.Assignment); err != nil {
			a.log.Warn("cannot use the last good model", "error", err)
		} else {
			a.good.withdrawn = good.Withdrawn
		}
	}
	a.readLocalModel()
	a.assign(ctx)
}

func (a *Agent) accept(ctx context.Context, desired fleet.Desired) (changed bool) {
	changed = !desired.SameWork(a.store.Desired)
	a.store.Desired = desired
	a.note(aboutDamage)
	if changed {
		a.forgetFailures()
		a.assign(ctx)
	}
	return changed
}

// readLocalModel keeps the last assignment if a file cannot be read.
func (a *Agent) readLocalModel() {
	var (
		local fleet.Assignment
		err   error
	)
	if a.modelFile == nil || !a.modelFile.AsSaved(func() { local, err = a.config.Model.read(a.store) }) {
		return
	}
	if a.note(aboutLocalModel, problemsOf(err)...); err == nil {
		a.local = local
	}
}

func (a *Agent) localBlobs() []fleet.Blob { return a.local.Blobs() }

// assign makes the fleet's assignment, or else the local one, the wanted work.
func (a *Agent) assign(ctx context.Context) {
	asked := a.store.Desired.Assignment
	if !asked.HasModel() || a.link == nil {
		asked = a.local
	}
	if asked.HasModel() && reflect.DeepEqual(asked, a.asked) {
		return
	}
	a.fetching.stop()
	a.asked, a.wanted, a.awaited = asked, nil, false
	a.note(aboutModel)
	if !asked.HasModel() {
		if a.good != nil && a.store.Desired.Generation > 0 && a.config.Model.File == "" {
			a.wanted = a.good.withdrawal()
		}
		return
	}
	missing := slices.DeleteFunc(asked.Blobs(), func(blob fleet.Blob) bool {
		_, held := a.store.Get(blob)
		return held
	})
	if len(missing) == 0 || a.link == nil {
		a.openAsked()
		return
	}
	a.awaited = true
	a.fetching = a.start(ctx, func(ctx context.Context) { a.fetch(ctx, missing) })
}

func (a *Agent) openAsked() {
	var err error
	a.wanted, err = a.open(a.asked)
	a.note(aboutModel, problemsOf(err)...)
}

// fetch tries until it has the files, or finds that the stored ones are wrong.
func (a *Agent) fetch(ctx context.Context, blobs []fleet.Blob) {
	for got := (download{}); ; {
		for got.err = nil; got.err == nil && len(got.files) < len(blobs); {
			var data []byte
			if data, got.err = a.link.Download(ctx, blobs[len(got.files)]); got.err == nil {
				got.files = append(got.files, data)
			}
		}
		got.failures++
		select {
		case a.downloads <- got:
		case <-ctx.Done():
			return
		}
		if got.err == nil || isProblem(got.err) {
			return
		}
		select {
		case <-time.After(retryDelay(got.failures)):
		case <-ctx.Done():
			return
		}
	}
}

func (a *Agent) downloaded(got download) (arrived bool) {
	problem, final := errors.AsType[fleet.Problem](got.err)
	a.awaited = got.err != nil && !final && got.failures < givenUpAfter
	switch {
	case final:
		a.note(aboutModel, problem)
	case got.err != nil:
		a.note(aboutModel, failure(fleet.DownloadFailed, "check the NATS server and the switch's permissions; the agent keeps trying", "%v", got.err))
	default:
		for _, data := range got.files {
			a.store.Put(data)
		}
		a.openAsked()
	}
	return a.wanted != nil
}
