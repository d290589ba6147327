// Package conformance holds the simulator and the generated P4 to real switches:
// BMv2, and the open Tofino driver on its ASIC model. Its tests need the build
// tag conformance, and take their tools from PATH.
//
// A model kind joins with a test that builds a plan and calls Check.
package conformance
