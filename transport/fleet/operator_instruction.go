package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	updateAttempts = 20
	// maxGeneration is far beyond any clock, and keeps a lying switch from using up the generations.
	maxGeneration = 1 << 52
	// wrongSequenceReplicated is a cluster's form of JSErrCodeStreamWrongLastSequence.
	wrongSequenceReplicated jetstream.ErrorCode = 10164
)

var errOutOfDate = errors.New("the server's instruction is out of date")

// Current returns the newest instruction, verified. A fleet that has none gets an empty one.
func (o *Operator) Current(ctx context.Context) (*Instruction, error) {
	instruction, _, err := o.current(ctx)
	return instruction, err
}

// current also looks in the history, which outlives a bucket that was recreated or written over.
// Nothing unverified is returned, or the operator would sign an intruder's rules with the next change.
func (o *Operator) current(ctx context.Context) (newest *Instruction, revision uint64, err error) {
	newest = &Instruction{Fleet: string(o.space)}
	for _, place := range [][2]string{
		{o.space.instructionStream(), o.space.instructionSubject()},
		{o.space.historyStream(), o.space.historySubject()},
	} {
		message, err := o.lastMessage(ctx, place[0], place[1])
		if err != nil {
			return nil, 0, err
		}
		if place[0] == o.space.instructionStream() {
			revision = message.Sequence
		}
		if len(message.Data) == 0 {
			continue
		}
		instruction, err := o.config.Trust.Open(message.Data, string(o.space))
		switch {
		case err != nil && !o.config.Force:
			return nil, 0, fmt.Errorf("on the server, %w; if another operator signed it, name their public key with --trust, or else discard it with --force", err)
		case err == nil && instruction.Generation > newest.Generation:
			newest = instruction
		}
	}
	return newest, revision, nil
}

// lastMessage returns an empty message if the subject has none.
func (o *Operator) lastMessage(ctx context.Context, name, subject string) (*jetstream.RawStreamMsg, error) {
	stream, err := o.stream(ctx, name)
	if err != nil {
		return nil, err
	}
	message, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return &jetstream.RawStreamMsg{}, nil
	}
	return message, err
}

// Update signs and stores the next instruction. It hands edit the current one
// with its Generation already raised, and the generation that it had. If another
// operator gets in first, edit is called again, on that operator's instruction.
// The members show which generations the fleet has seen.
func (o *Operator) Update(ctx context.Context, members []Member, edit func(next *Instruction, previous uint64) error) (*Instruction, error) {
	var err error
	for range updateAttempts {
		var next *Instruction
		if next, err = o.tryUpdate(ctx, members, edit); !lostRace(err) {
			return next, err
		}
		if !sleep(ctx, rand.N(100*time.Millisecond)) {
			return nil, ctx.Err()
		}
	}
	return nil, err
}

func lostRace(err error) bool {
	if refused, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refused.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refused.ErrorCode == wrongSequenceReplicated
	}
	return errors.Is(err, errOutOfDate)
}

func (o *Operator) tryUpdate(ctx context.Context, members []Member, edit func(*Instruction, uint64) error) (*Instruction, error) {
	next, revision, err := o.current(ctx)
	if err != nil {
		return nil, err
	}
	previous := next.Generation
	if err := o.advance(next, members); err != nil {
		return nil, err
	}
	if err := edit(next, previous); err != nil {
		return nil, err
	}
	data, err := Seal(next, o.config.Key)
	if err != nil {
		return nil, err
	}
	if _, err := o.client.Publish(ctx, o.space.instructionSubject(), data, jetstream.WithExpectLastSequencePerSubject(revision)); err != nil {
		return nil, fmt.Errorf("store the instruction: %w", err)
	}
	if _, err := o.client.Publish(context.WithoutCancel(ctx), o.space.historySubject(), data); err != nil {
		o.log.Warn("the change is in force, but missing from the history", "error", err)
	}
	// As readers will see it, so that the caller can tell its own instruction from another's.
	return Trust{AllowUnsigned: true}.Open(data, string(o.space))
}

// advance raises the generation. It is the time in milliseconds, so that it rises
// even after the server has lost everything, and above all known, in case the clock is behind.
func (o *Operator) advance(next *Instruction, members []Member) error {
	now := time.Now()
	generation := max(uint64(max(now.UnixMilli(), 0)), next.Generation+1)
	for _, member := range members {
		if member.Accepted <= next.Generation || member.Accepted > maxGeneration {
			continue
		}
		if next.Generation != 0 && !o.config.Force {
			return fmt.Errorf("%w: it has generation %d, but %q has seen %d; if the server was restored from a backup, check coppice history and go on with --force",
				errOutOfDate, next.Generation, member.Switch, member.Accepted)
		}
		generation = max(generation, member.Accepted+1)
	}
	if next.Generation == 0 {
		next.Origin = generation
	}
	next.Generation, next.Change = generation, Change{Author: o.config.Author, Time: now.UTC().Truncate(time.Second)}
	return nil
}

// Record is an instruction in the history.
type Record struct {
	*Instruction
	// Verified is false if no trusted key signed it, so that it is only a claim.
	Verified bool `json:"verified"`
}

// History returns the instructions that the server remembers, oldest first.
func (o *Operator) History(ctx context.Context) ([]Record, error) {
	stream, err := o.stream(ctx, o.space.historyStream())
	if err != nil {
		return nil, err
	}
	var records []Record
	err = scan(ctx, stream, jetstream.ConsumerConfig{}, func(message stored) error {
		if instruction, err := o.config.Trust.Open(message.data, string(o.space)); instruction != nil {
			records = append(records, Record{instruction, err == nil})
		}
		return nil
	})
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Compare(a.Generation, b.Generation) })
	return records, err
}
