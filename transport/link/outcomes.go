package link

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// Outcome is a protocol's Error message.
type Outcome interface {
	proto.Message
	GetCanonicalCode() int32
	GetMessage() string
}

// Outcomes returns, in order, the results that a partly failed batch carries in its status.
// It returns nil if the call failed as a whole.
func Outcomes(err error, scratch Outcome) (results []Refused) {
	if status.Code(err) != codes.Unknown {
		return nil
	}
	for _, detail := range status.Convert(err).Proto().GetDetails() {
		if detail.UnmarshalTo(scratch) != nil {
			return nil
		}
		results = append(results, Refused{codes.Code(scratch.GetCanonicalCode()), scratch.GetMessage()})
	}
	return results
}

// Refusals ties the results of the batch writes[first:] to its writes, or returns nil if
// none is refused. An insert whose result satisfies full met a full table.
func Refusals(p *program.Program, writes []device.Write, first int, results []Refused, full func(Refused) bool) error {
	failed := new(device.WriteError)
	for i, write := range writes[first:min(len(writes), first+len(results))] {
		if results[i].Code == codes.OK {
			continue
		}
		var cause error = &results[i]
		if write.Change == device.Insert && len(p.Tables[write.Table].Keys) > 0 && full(results[i]) {
			cause = fmt.Errorf("%w (%w)", device.ErrTableFull, cause)
		}
		failed.Refuse(p, first+i, write, cause)
	}
	if len(failed.Refusals) == 0 {
		return nil
	}
	return failed
}
