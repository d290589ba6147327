package fleet

import (
	"context"
	"errors"
	"reflect"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// refused is why the stored instruction was not accepted.
type refused struct {
	problem    Problem
	generation uint64
	// confirmed is false while an old instruction may be only a lagging replica's answer.
	confirmed bool
}

var errMaybeStale = errors.New("the server answered with an old instruction")

// hear takes the server's copy of a newly stored instruction. An empty message asks the switch to report in.
func (l *Link) hear(message *nats.Msg) {
	l.hearing.Lock()
	defer l.hearing.Unlock()
	if len(message.Data) > 0 {
		if l.heard.Add(1); l.consider(message.Data) == nil {
			return
		}
	}
	l.refresh()
}

func (l *Link) poll(ctx context.Context) error {
	// The client closes for good on a server error that it does not know.
	if l.jetStream().Conn().IsClosed() {
		if err := l.connect(); err != nil {
			return err
		}
	}
	return l.considerAnswer(func() ([]byte, error) { return l.space.readInstruction(ctx, l.jetStream()) })
}

// considerAnswer drops an answer that a heard instruction has overtaken, whose verdict it would overwrite.
func (l *Link) considerAnswer(ask func() ([]byte, error)) error {
	before := l.heard.Load()
	data, err := ask()
	if err != nil || len(data) == 0 {
		return err
	}
	l.hearing.Lock()
	defer l.hearing.Unlock()
	if l.heard.Load() != before {
		return errMaybeStale
	}
	return l.consider(data)
}

// readInstruction returns the stored instruction, or nothing if there is none.
func (n namespace) readInstruction(ctx context.Context, client jetstream.JetStream) ([]byte, error) {
	request, err := client.Conn().RequestWithContext(ctx, n.directGet(n.instructionStream())+"."+n.instructionSubject(), nil)
	if err != nil {
		return nil, err
	}
	return request.Data, nil
}

func (n namespace) directGet(stream string) string {
	return jetstream.DefaultAPIPrefix + "DIRECT.GET." + stream
}

// consider accepts or refuses a sealed instruction. An error asks for another look.
func (l *Link) consider(data []byte) error {
	instruction, err := l.config.Trust.Open(data, string(l.space))
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err == nil && instruction.Generation < l.held.Generation {
		err = refusal(Replayed, "the instruction has generation %d, older than the %d already accepted", instruction.Generation, l.held.Generation)
	}
	if problem, ok := errors.AsType[Problem](err); ok {
		return l.refuse(problem, instruction)
	}
	if l.refused != nil {
		l.refused = nil
		wake(l.sendNow)
	}
	desired := instruction.For(l.config.Name, l.config.Labels, l.held)
	if !reflect.DeepEqual(desired, l.held) {
		l.held = desired
		select {
		case <-l.desired:
		default:
		}
		l.desired <- desired
	}
	return nil
}

func (l *Link) refuse(problem Problem, claim *Instruction) error {
	again := l.refused != nil && l.refused.problem == problem
	next := refused{problem: problem, confirmed: again || problem.Code != Replayed}
	if claim != nil {
		next.generation = claim.Generation
	}
	if l.refused != nil && *l.refused == next {
		return nil
	}
	l.refused = &next
	if !next.confirmed {
		return errMaybeStale
	}
	l.log.Warn("refused an instruction", "code", problem.Code, "reason", problem.Message)
	wake(l.sendNow)
	return nil
}
