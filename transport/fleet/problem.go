package fleet

import "fmt"

// Code names a kind of problem, for scripts and alerts. An agent may use others beside these.
type Code string

// Reasons to refuse an instruction or a download.
const (
	Unsigned   Code = "unsigned"
	UnknownKey Code = "unknown-key"
	Tampered   Code = "tampered"
	Replayed   Code = "replayed"
	WrongFleet Code = "wrong-fleet"
	Malformed  Code = "malformed"
	Oversized  Code = "oversized"
)

// Problems of an agent.
const (
	DownloadFailed    Code = "download-failed"
	BadModel          Code = "bad-model"
	BadSettings       Code = "bad-settings"
	BadBudget         Code = "bad-budget"
	NoFit             Code = "no-fit"
	NoFeaturePorts    Code = "no-feature-ports"
	CompileFailed     Code = "compile-failed"
	DeviceUnreachable Code = "device-unreachable"
	NotPrimary        Code = "not-primary"
	ForeignProgram    Code = "foreign-program"
	InstallFailed     Code = "install-failed"
	ReloadNeeded      Code = "reload-needed"
	BadPrograms       Code = "bad-programs"
	NoPortMap         Code = "no-port-map"
	ProbeFailed       Code = "probe-failed"
	TableFull         Code = "table-full"
	BelowFloor        Code = "below-floor"
	StateNotSaved     Code = "state-not-saved"
	StateDamaged      Code = "state-damaged"
	ReportsDropped    Code = "reports-dropped"
)

// Problem is something wrong on a switch. As an error, it is one that trying again will not mend.
type Problem struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Advice is the operator's next step.
	Advice string `json:"advice,omitempty"`
	// Warning is set when the switch still does all that it was asked to.
	Warning bool `json:"warning,omitempty"`
}

func (p Problem) Error() string { return p.Message }

var refusalAdvice = map[Code]string{
	Unsigned:   "sign it with a key from coppice keygen",
	UnknownKey: "add the public key to the agent's trusted keys, or sign with one of those",
	Tampered:   "find out who can write to the NATS server, then push again",
	Replayed:   "find out who restored the old instruction, then push again",
	WrongFleet: "give the agent and the operator the same fleet name",
	Malformed:  "upgrade the agent to the operator's version",
	Oversized:  "push something smaller",
}

func refusal(code Code, format string, args ...any) Problem {
	return Problem{Code: code, Message: fmt.Sprintf(format, args...), Advice: refusalAdvice[code]}
}
