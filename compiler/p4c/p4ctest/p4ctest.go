// Package p4ctest gives conformance tests the real P4 compiler.
package p4ctest

import (
	"errors"
	"os"
	"testing"

	"coppice/compiler/p4c"
)

// Compiler is the p4c on PATH. If COPPICE_P4C_CACHE names a directory, results are kept there between runs.
func Compiler() *p4c.Compiler {
	compiler := &p4c.Compiler{}
	if dir := os.Getenv("COPPICE_P4C_CACHE"); dir != "" {
		compiler.Cache = &p4c.Cache{Dir: dir}
	}
	return compiler
}

// Build compiles a job, or fails the test with the compiler's whole log.
func Build(t testing.TB, job p4c.Job) *p4c.Result {
	t.Helper()
	result, err := Compiler().Build(t.Context(), job)
	if refusal, refused := errors.AsType[*p4c.Error](err); refused {
		t.Log(refusal.Log)
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}
