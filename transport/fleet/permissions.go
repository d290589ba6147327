package fleet

import (
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// Permissions are the subjects that a NATS user may use. As JSON, they are valid in a server's configuration.
type Permissions struct {
	Publish   []string `json:"publish"`
	Subscribe []string `json:"subscribe"`
}

// SwitchPermissions returns all that a switch needs: it reads the instruction
// and the models, and writes only its own status and reports.
func SwitchPermissions(fleet, name string) (Permissions, error) {
	space, err := newNamespace(fleet)
	token := Token(name)
	return Permissions{
		Publish: []string{
			space.statusSubject(token),
			space.reportSubject(token, "*"),
			space.directGet(space.instructionStream()) + ".>",
			jetstream.DefaultAPIPrefix + "STREAM.INFO." + space.modelStream(),
			space.directGet(space.modelStream()),
			space.directGet(space.modelStream()) + ".>",
		},
		Subscribe: []string{space.changedSubject(), space.inboxPrefix(token) + ".>"},
	}, errors.Join(err, CheckName(name))
}
