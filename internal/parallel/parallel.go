// Package parallel spreads independent pieces of work over all cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls work for 0 to n-1, starting them in that order, and returns when all have finished.
func For(n int, work func(i int)) {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	drain := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			work(i)
		}
	}
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(drain)
	}
	drain()
	workers.Wait()
}

// Stretches is For over consecutive stretches of 0 to n-1, for work that is small for each.
func Stretches(n int, work func(first, end int)) {
	const length = 8192
	For((n+length-1)/length, func(i int) { work(i*length, min(n, (i+1)*length)) })
}

// Do runs the jobs and returns when all have finished.
func Do(jobs ...func()) { For(len(jobs), func(i int) { jobs[i]() }) }
