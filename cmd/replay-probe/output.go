package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/replay"
)

// print writes a command's result to stdout: value with --json, else what text writes.
func (a *app) print(value any, text func(w io.Writer)) error {
	w := bufio.NewWriter(a.stdout)
	if !a.json {
		text(w)
		return w.Flush()
	}
	if err := newEncoder(w).Encode(value); err != nil {
		return err
	}
	return w.Flush()
}

// printf is print for a result of one line.
func (a *app) printf(value any, format string, args ...any) error {
	return a.print(value, func(w io.Writer) { fmt.Fprintf(w, format+"\n", args...) })
}

func newEncoder(w io.Writer) *json.Encoder {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e
}

// notef writes a line to stderr. It may be called from any goroutine.
func (a *app) notef(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bar.clear()
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...), "\n\t"))
}

// warnf tells of something that does not stop the work. It does not say the
// same twice in a row, as it would for each of several machines.
func (a *app) warnf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	last := a.warned.Swap(&message)
	if last == nil || *last != message {
		a.notef("warning: %s", message)
	}
}

// warnLeftOut names each thing that err says was left out. The error itself names only a few.
func (a *app) warnLeftOut(err error) {
	var damage replay.LeftOut
	if !errors.As(err, &damage) || len(damage) == 1 {
		return
	}
	for _, d := range damage {
		a.warnf("left out: %v", d)
	}
}

// listener sends what the work has to tell to stderr.
func (a *app) listener() notify.Listener {
	return notify.Listener{
		Warning: func(message string) { a.warnf("%s", message) },
		Note:    func(message string) { a.notef("%s", message) },
		Task:    func(label string, u notify.Unit) notify.Meter { return a.progress(printable(label, ""), u) },
	}
}

// printable replaces control characters other than those kept, so that text
// from a recording or a server cannot drive the terminal.
func printable(s, keep string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !strings.ContainsRune(keep, r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// when returns s if the condition holds, and otherwise nothing.
func when(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}

// words returns those of its arguments that are not empty.
func words(all ...string) []string {
	return slices.DeleteFunc(all, func(s string) bool { return s == "" })
}
