// Replay-probe records, rewinds and branches deterministic machines.
//
// This package holds flags and printing only. Each command has a file, whose
// init function calls [register].
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
)

func main() {
	a := &app{stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.run(untilSignal(), os.Args[1:]))
}

// untilSignal returns a context that ends at the first Ctrl-C or SIGTERM, so
// that work stops cleanly. The second one quits at once.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		machines.Hurry()
		// Programs such as timeout signal both a process and its group, which is one request.
		for first := time.Now(); time.Since(first) < 500*time.Millisecond; {
			<-signals
		}
		fmt.Fprintln(os.Stderr, program+": interrupted again, so quitting at once")
		os.Exit(int(fault.Failed))
	}()
	return ctx
}
