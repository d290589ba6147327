// Package p4v1 is generated from Coppice's own subset of P4Runtime by `make generate`.
package p4v1

import (
	"slices"

	"google.golang.org/grpc"
)

// Service returns a copy of the service's description, for a server that replaces a handler.
func Service() grpc.ServiceDesc {
	description := _P4Runtime_serviceDesc
	description.Methods = slices.Clone(description.Methods)
	return description
}
