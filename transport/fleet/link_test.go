package fleet

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestASlowAnswerDoesNotOverwriteTheVerdictOnALaterInstruction(t *testing.T) {
	trusted, _, err := NewKey()
	must(t, err)
	stranger, _, err := NewKey()
	must(t, err)
	for _, test := range []struct {
		earlier, later *Key
		refused        uint64
	}{{stranger, trusted, 0}, {trusted, stranger, 2}} {
		link, err := newLink(LinkConfig{Name: "leaf", Trust: Trust{Keys: []string{trusted.Public}}})
		must(t, err)
		link.SetStatus(Status{})
		later, err := Seal(&Instruction{Fleet: DefaultFleet, Generation: 2}, test.later)
		must(t, err)
		err = link.considerAnswer(func() ([]byte, error) {
			link.hear(&nats.Msg{Data: later})
			return Seal(&Instruction{Fleet: DefaultFleet, Generation: 1}, test.earlier)
		})
		if status, _ := link.currentStatus(); err == nil || status.Refused != test.refused || (len(status.Problems) > 0) != (test.refused > 0) {
			t.Errorf("refused generation %d with %v, want %d; the poll's error is %v", status.Refused, status.Problems, test.refused, err)
		}
	}
}
