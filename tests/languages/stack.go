// Prints the functions on its stack, the innermost first, and then spins there.
package main

import (
	"fmt"
	"runtime"
	"time"
)

type step interface{ run(depth int) uint64 }

type parser struct{}

//go:noinline
func (p *parser) run(depth int) uint64 {
	if depth == 0 {
		return inlined() + 1
	}
	return p.run(depth-1) + 1
}

func inlined() uint64 { return leaf() + 1 }

//go:noinline
func leaf() uint64 {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Println(frame.Function)
	}
	state := uint64(1)
	for start := time.Now(); time.Since(start) < 600*time.Millisecond; {
		for round := 0; round < 1000000; round++ {
			state ^= state << 13
			state ^= state >> 7
		}
	}
	return state
}

var chosen step = &parser{}

func main() { chosen.run(2) }
