// Package fleet is the protocol between operators and switches, over NATS
// JetStream. Operators sign one Instruction that holds the whole fleet's
// desired state; each switch takes its own part through a Link, and answers
// with a Status and Reports.
package fleet

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

// DefaultFleet is the name of a fleet that was given none.
const DefaultFleet = "coppice"

const (
	maxNameBytes   = 253
	instructionKey = "instruction"
)

var fleetName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// CheckName reports whether a text can name a switch.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) {
		return fmt.Errorf("the switch name %.64q must be 1 to %d bytes of UTF-8", name, maxNameBytes)
	}
	return nil
}

// Token spells a switch's name as one token of a subject. Any byte but a
// letter, a digit, '-' and '_' becomes '=' and two hexadecimal digits.
func Token(name string) string {
	var token strings.Builder
	for _, b := range []byte(name) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || b == '_' {
			token.WriteByte(b)
		} else {
			fmt.Fprintf(&token, "=%02X", b)
		}
	}
	return token.String()
}

// nameOf undoes Token.
func nameOf(token string) string {
	name, err := url.PathUnescape(strings.ReplaceAll(token, "=", "%"))
	if err != nil {
		return token
	}
	return name
}

// namespace is a fleet's name, from which those of its streams and subjects follow.
type namespace string

func newNamespace(name string) (namespace, error) {
	name = cmp.Or(name, DefaultFleet)
	if !fleetName.MatchString(name) {
		return "", fmt.Errorf("the fleet name %q must be at most 64 letters, digits, '-' and '_'", name)
	}
	return namespace(name), nil
}

func (n namespace) instructionBucket() string { return string(n) + "_instruction" }
func (n namespace) modelBucket() string       { return string(n) + "_models" }
func (n namespace) instructionStream() string { return "KV_" + n.instructionBucket() }
func (n namespace) modelStream() string       { return "OBJ_" + n.modelBucket() }
func (n namespace) statusStream() string      { return string(n) + "_status" }
func (n namespace) reportStream() string      { return string(n) + "_reports" }
func (n namespace) historyStream() string     { return string(n) + "_history" }

func (n namespace) instructionSubject() string {
	return "$KV." + n.instructionBucket() + "." + instructionKey
}
func (n namespace) chunkSubject(object string) string {
	return "$O." + n.modelBucket() + ".C." + object
}
func (n namespace) changedSubject() string            { return string(n) + ".changed" }
func (n namespace) historySubject() string            { return string(n) + ".history" }
func (n namespace) statusSubject(token string) string { return string(n) + ".status." + token }
func (n namespace) inboxPrefix(token string) string   { return "_INBOX_" + string(n) + "." + token }
func (n namespace) reportSubject(token string, kind ReportKind) string {
	return string(n) + ".reports." + token + "." + string(kind)
}
