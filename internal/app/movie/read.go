package movie

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// maxFile leaves room for the checkpoints in a long RetroArch replay.
const maxFile = 1 << 30

// ReadFile reads a movie or an input script from a file, of which it holds little
// at a time, or from a pipe, of which it must hold all.
func ReadFile(ctx context.Context, path string) (*Movie, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	s := source{ctx: ctx, size: info.Size(), file: f}
	if !info.Mode().IsRegular() {
		defer context.AfterFunc(ctx, func() { f.Close() })()
		data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
		if err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		s = sourceOf(ctx, data)
	}
	if s.size > maxFile {
		return nil, fmt.Errorf("%s: the file is %w: the limit is %d MiB", path, ErrTooLarge, maxFile>>20)
	}
	m, err := read(s)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%s: %w", path, err))
	}
	return m, nil
}

// Parse reads a movie or an input script, telling the format by the content.
// A movie may be alone in a zip or gzip file, as sites hand them out. A movie
// without frames is an error.
func Parse(ctx context.Context, data []byte) (*Movie, error) { return read(sourceOf(ctx, data)) }

func read(s source) (*Movie, error) {
	m, err := parse(s, true)
	if err != nil {
		return nil, err
	}
	if m.Frames.Len() == 0 {
		return nil, errors.New("the movie holds no frames: the file may be cut off")
	}
	slices.SortStableFunc(m.Unplayable, func(a, b Problem) int { return cmp.Compare(a.Frame, b.Frame) })
	return m, nil
}

// otherKinds names files that may be taken for movies, by their first bytes.
var otherKinds = []struct{ magic, name string }{
	{"NES\x1a", "a ROM"},
	{"\x89PNG", "a picture"},
	{"RASTATE", "a save state"},
	{"#RZIPv", "a save state"},
	{"FCM\x1a", "an old FCEU movie, which FCEUX can convert to .fm2"},
	{"SMV\x1a", "a Snes9x movie, which BizHawk can convert to .bk2"},
	{"VBM\x1a", "a VisualBoyAdvance movie, which BizHawk can convert to .bk2"},
	{"BSV1", "a RetroArch replay of version 0, which cannot be read without running its core"},
	{"1VSB", "a RetroArch replay of version 0, which cannot be read without running its core"},
}

// parse opens a wrapping archive only if outermost, which bounds the depth.
func parse(s source, outermost bool) (*Movie, error) {
	const longestMagic = 8
	head, err := s.head(longestMagic)
	if err != nil {
		return nil, err
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	for _, kind := range otherKinds {
		if starts(kind.magic) {
			return nil, fmt.Errorf("%w that reel reads: it is %s", ErrNotMovie, kind.name)
		}
	}
	switch {
	case s.size == 0:
		return nil, fmt.Errorf("%w: the file is empty", ErrNotMovie)
	case starts("PK\x03\x04"), starts("PK\x05\x06"):
		return parseZip(s, outermost)
	case starts("2VSB"), starts("BSV2"):
		return parseReplay(s)
	case starts("\x1f\x8b\x08") && outermost:
		inner, err := gunzip(s)
		if err != nil {
			return nil, err
		}
		return parse(inner, false)
	case s.size > MaxSize:
		return nil, tooLarge("the file")
	}
	m, err := parseText(s)
	if errors.Is(err, errNotText) {
		err = fmt.Errorf("%w that reel reads (the kinds are .bk2, .fm2, .replay and text): %w", ErrNotMovie, err)
	}
	return m, err
}

func parseText(s source) (*Movie, error) {
	first, err := text{source: s}.firstLine()
	if err != nil {
		return nil, err
	}
	if word, _ := cutWord(first); strings.EqualFold(word, "version") {
		return parseFM2(s)
	}
	m, err := parseScript(s)
	if err == nil || errors.Is(err, errNotText) || strings.IndexAny(first, "#0123456789") == 0 {
		return m, err
	}
	return nil, fmt.Errorf("%w: %w", ErrNotMovie, err)
}
