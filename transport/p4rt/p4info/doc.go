// Package p4info is generated from Coppice's own subset of P4Info by `make generate`.
package p4info
