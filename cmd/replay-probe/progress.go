package main

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/reel/reel/internal/app/notify"
)

// A progress is a bar on stderr, if that is a terminal. It is drawn by a
// goroutine of its own, so Set may be called on every frame and from anywhere.
type progress struct {
	done, total atomic.Int64
	stop        func()
	bar         *progressbar.ProgressBar // guarded by app.mu; nil until first drawn
}

// progress starts a bar, which appears only if the work lasts. Call its Stop
// before printing the result; that may be done twice.
func (a *app) progress(label string, u notify.Unit) notify.Meter {
	p := &progress{stop: func() {}}
	f, ok := a.stderr.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return p
	}
	quit, gone := make(chan struct{}, 1), make(chan struct{})
	p.stop = func() {
		select {
		case quit <- struct{}{}:
		default:
		}
		<-gone
	}
	go func() {
		defer close(gone)
		ticker := time.NewTicker(200 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				a.draw(p, label, u)
			case <-quit:
				a.mu.Lock()
				defer a.mu.Unlock()
				p.clear()
				a.bar = nil
				return
			}
		}
	}()
	return p
}

func (p *progress) Stop() { p.stop() }

func (p *progress) Set(done, total int64) {
	p.done.Store(done)
	p.total.Store(total)
}

func (a *app) draw(p *progress, label string, u notify.Unit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	done, total := p.done.Load(), p.total.Load()
	if total <= 0 {
		total = -1
	} else if done >= total {
		done = total - 1 // a full bar would finish, and never be drawn again
	}
	if p.bar == nil || total > 0 && p.bar.GetMax64() != total {
		p.clear()
		options := []progressbar.Option{
			progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription(label),
			progressbar.OptionSetWidth(20), progressbar.OptionShowCount(), progressbar.OptionShowBytes(u == notify.Bytes),
			progressbar.OptionSetSpinnerChangeInterval(0),
		}
		if u == notify.Frames {
			options = append(options, progressbar.OptionShowIts(), progressbar.OptionSetItsString(string(u)))
		}
		p.bar = progressbar.NewOptions64(total, options...)
		done = 0 // or all that is done would seem to have taken no time
	}
	a.bar = p
	_ = p.bar.Set64(done) // a bar that cannot be drawn stops nothing
}

func (p *progress) clear() {
	if p != nil && p.bar != nil {
		_ = p.bar.Clear()
	}
}
