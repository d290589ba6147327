// Package bench holds only benchmarks. They run the built programs as a person
// would, on inputs made from a new seed each time, and report time and peak memory.
package bench
