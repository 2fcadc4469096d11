package movie

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/reel/reel/emu/libretro"
)

// zipOf makes an archive from pairs of name and content.
func zipOf(members ...string) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for m := range slices.Chunk(members, 2) {
		w, _ := z.Create(m[0])
		_, _ = w.Write([]byte(m[1]))
	}
	z.Close()
	return b.Bytes()
}

func bk2Of(header, log string, more ...string) []byte {
	return zipOf(append([]string{"Header.txt", header, "Input Log.txt", log}, more...)...)
}

func mustParse(t testing.TB, data []byte) *Movie {
	t.Helper()
	m, err := Parse(t.Context(), data)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// summary gives a movie's frames and then what it cannot play.
func summary(m *Movie) string {
	var parts []string
	for r := range m.Frames.Runs() {
		parts = append(parts, fmt.Sprint(r.Count, " ", r.Input))
	}
	for _, p := range m.Unplayable {
		parts = append(parts, p.Error())
	}
	return strings.Join(parts, "; ")
}

func wantSummary(t *testing.T, name string, data []byte, want string) {
	t.Helper()
	if m, err := Parse(t.Context(), data); err != nil {
		t.Errorf("%s: %v", name, err)
	} else if got := summary(m); got != want {
		t.Errorf("%s:\n got %s\nwant %s", name, got, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func wide(s string, order binary.AppendByteOrder) string {
	var b []byte
	for _, u := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, u)
	}
	return string(b)
}

// savings are the ways in which people save the same text.
var savings = map[string]func(string) string{
	"clean":            func(s string) string { return s },
	"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"BOM":              func(s string) string { return "\ufeff" + s },
	"UTF-16LE":         func(s string) string { return wide("\ufeff"+s, binary.LittleEndian) },
	"UTF-16BE":         func(s string) string { return wide("\ufeff"+s, binary.BigEndian) },
	"blank lines":      func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n \n") },
	"trailing spaces":  func(s string) string { return strings.ReplaceAll(s, "\n", " \t\u00a0\n") },
	"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
	"no-break spaces":  func(s string) string { return strings.ReplaceAll(s, " ", "\u00a0") },
	"upper case":       strings.ToUpper,
	"lower case":       strings.ToLower,
}

// fuzz checks that whatever parses can be written in every format that will
// take it, and then has the same frames.
func fuzz(f *testing.F, build func(data []byte) []byte, seeds ...string) {
	for _, s := range seeds {
		f.Add([]byte(s))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(t.Context(), build(data))
		if err != nil || m.Frames.Len() > 10_000 {
			return
		}
		for _, format := range []Format{BizHawk, StableRetro, FCEUX, Script} {
			if m.Start = nil; format == StableRetro {
				m.Start = []byte("state")
			}
			var out bytes.Buffer
			if _, err := Write(&out, m, format, libretro.ROM{}); errors.As(err, new(Problem)) {
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			if got := mustParse(t, out.Bytes()); !slices.Equal(slices.Collect(got.Frames.Runs()), slices.Collect(m.Frames.Runs())) {
				t.Fatalf("as %s: got %s, want %s", format, summary(got), summary(m))
			}
		}
	})
}

func asIs(data []byte) []byte { return data }
