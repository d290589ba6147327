// Package cross holds the script behind `make cross`, and the tests of what it
// builds, which need the build tag conformance.
package cross
