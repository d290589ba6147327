// Package bfrtpb is generated from Coppice's own subset of BF Runtime by `make generate`.
package bfrtpb
