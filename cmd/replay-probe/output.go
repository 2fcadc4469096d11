package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/outfile"
	"github.com/reel/reel/replay"
)

// print writes a command's result to stdout: value with --json, else what text writes.
func (a *app) print(value any, text func(w io.Writer)) error {
	w := a.results()
	if !a.json {
		text(w)
	} else if err := newEncoder(w).Encode(value); err != nil {
		return err
	}
	return w.Flush()
}

// A resultWriter buffers results, and lets nothing through that could drive a terminal.
// JSON gets escapes, which keep its meaning. No write may end within a character.
type resultWriter struct {
	to   *bufio.Writer
	json bool
}

func (a *app) results() resultWriter { return resultWriter{bufio.NewWriter(a.stdout), a.json} }

func (w resultWriter) Flush() error { return w.to.Flush() }

func (w resultWriter) Write(p []byte) (int, error) {
	unsafe := func(r rune) bool { return r == utf8.RuneError || drivesTerminal(r) && r != '\n' && r != '\t' }
	rest := p
	for i := bytes.IndexFunc(rest, unsafe); i >= 0; i = bytes.IndexFunc(rest, unsafe) {
		r, size := utf8.DecodeRune(rest[i:])
		if w.json {
			fmt.Fprintf(w.to, `%s\u%04x`, rest[:i], r)
		} else {
			fmt.Fprintf(w.to, "%s%c", rest[:i], unicode.ReplacementChar)
		}
		rest = rest[i+size:]
	}
	_, err := w.to.Write(rest) // which fails if any before it has
	return len(p), err
}

// writeFile writes data to a user's file, whole or not at all, or for "-" to stdout.
func (a *app) writeFile(path string, data []byte) error {
	write := func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
	if path == "-" {
		return write(a.stdout)
	}
	return outfile.Write(path, write)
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

// drivesTerminal reports whether a character is a command to a terminal, or changes the
// order in which it shows the others.
func drivesTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable replaces such characters, other than those kept, in text from a user, a
// recording or a server.
func printable(s, keep string) string {
	return strings.Map(func(r rune) rune {
		if drivesTerminal(r) && !strings.ContainsRune(keep, r) {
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
