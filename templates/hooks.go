package templates

import (
	"fmt"
	"regexp"
	"slices"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
)

// Hook is something that a host does for the classifier in its parser or deparser.
// A host declares one with a line such as "#define COPPICE_HOOK_DIGEST".
type Hook string

// The hooks.
const (
	Resubmit    Hook = "RESUBMIT"
	Recirculate Hook = "RECIRCULATE"
	Shims       Hook = "SHIMS"
	Digest      Hook = "DIGEST"
	// QueueDepth says that the host supplies that source, which no header holds.
	QueueDepth Hook = "QUEUE_DEPTH"
)

// AllHooks lists every Hook.
var AllHooks = []Hook{Resubmit, Recirculate, Shims, Digest, QueueDepth}

var (
	hookLine = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*#[ \t]*define[ \t]+COPPICE_HOOK_(\w+)`)
	comment  = regexp.MustCompile(`//.*|(?s:/\*.*?\*/)`)
)

// HooksOf lists the hooks that the main file of a host program declares.
func HooksOf(host []byte) ([]Hook, error) {
	var hooks []Hook
	for _, match := range hookLine.FindAllSubmatch(comment.ReplaceAll(host, nil), -1) {
		hook := Hook(match[1])
		if !slices.Contains(AllHooks, hook) {
			return nil, fmt.Errorf("the host program declares COPPICE_HOOK_%.40s, which is none of %v", hook, AllHooks)
		}
		hooks = append(hooks, hook)
	}
	return hooks, nil
}

// MostRounds is the most rounds that a host with these hooks allows.
func MostRounds(hooks []Hook) int {
	switch {
	case slices.Contains(hooks, Recirculate) && slices.Contains(hooks, Resubmit):
		return program.MaxRounds
	case slices.Contains(hooks, Resubmit):
		return 2
	}
	return 1
}

// CheckHooks reports a hook that a program needs and its host lacks.
func CheckHooks(p *program.Program, layout *resources.Layout, declared []Hook) error {
	for _, hook := range needs(p, layout) {
		if !slices.Contains(declared, hook) {
			return fmt.Errorf("the classifier needs a host program that declares COPPICE_HOOK_%s", hook)
		}
	}
	return nil
}

func needs(p *program.Program, layout *resources.Layout) []Hook {
	var hooks []Hook
	if layout.Resubmits {
		hooks = append(hooks, Resubmit)
	} else if p.Loops() {
		hooks = append(hooks, Recirculate)
	}
	if len(p.Shims) > 0 {
		hooks = append(hooks, Shims)
	}
	if len(p.Digest) > 0 && p.Has(program.SendDigest) {
		hooks = append(hooks, Digest)
	}
	if p.Reads(model.QueueDepth) {
		hooks = append(hooks, QueueDepth)
	}
	return hooks
}
