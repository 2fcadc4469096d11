package movie

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// maxFile leaves room for the checkpoints in a long RetroArch replay.
const maxFile = 1 << 30

// ReadFile reads a movie or an input script from a file or a pipe.
func ReadFile(path string) (*Movie, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	large := fmt.Errorf("%s: the file is %w: the limit is %d MiB", path, ErrTooLarge, maxFile>>20)
	var data bytes.Buffer
	if info, err := f.Stat(); err == nil {
		if info.Size() > maxFile {
			return nil, large
		}
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	if _, err := data.ReadFrom(io.LimitReader(f, maxFile+1)); err != nil {
		return nil, err
	}
	if data.Len() > maxFile {
		return nil, large
	}
	m, err := Parse(data.Bytes())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Parse reads a movie or an input script, telling the format by the content.
// A movie may be alone in a zip or gzip file, as sites hand them out. A movie
// without frames is an error.
func Parse(data []byte) (*Movie, error) {
	m, err := parse(data, true)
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
func parse(data []byte, outermost bool) (*Movie, error) {
	starts := func(magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }
	for _, kind := range otherKinds {
		if starts(kind.magic) {
			return nil, fmt.Errorf("%w that reel reads: it is %s", ErrNotMovie, kind.name)
		}
	}
	switch {
	case len(data) == 0:
		return nil, fmt.Errorf("%w: the file is empty", ErrNotMovie)
	case starts("PK\x03\x04"), starts("PK\x05\x06"):
		return parseZip(data, outermost)
	case starts("2VSB"), starts("BSV2"):
		return parseReplay(data)
	case starts("\x1f\x8b\x08") && outermost:
		inner, err := gunzip(data)
		if err != nil {
			return nil, err
		}
		return parse(inner, false)
	case len(data) > MaxSize:
		return nil, tooLarge("the file")
	}
	if header, log, ok := splitBinaryFM2(data); ok {
		return parseBinaryFM2(header, log)
	}
	t, err := readText(data)
	if err != nil {
		return nil, fmt.Errorf("%w that reel reads (the kinds are .bk2, .fm2, .replay and text): %w", ErrNotMovie, err)
	}
	return parseText(t)
}

func parseText(t text) (*Movie, error) {
	if isFM2(t) {
		return parseTextFM2(t)
	}
	m, err := parseScript(t)
	if err == nil {
		return m, nil
	}
	for _, line := range t.lines() {
		if strings.ContainsAny(line[:1], "#0123456789") {
			return nil, err
		}
		break
	}
	return nil, fmt.Errorf("%w: %w", ErrNotMovie, err)
}

func gunzip(data []byte) ([]byte, error) {
	// The first pass only measures, so that a bomb takes no memory.
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, damaged("the gzip file", err)
	}
	size, err := io.Copy(io.Discard, io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, damaged("the gzip file", err)
	}
	if size > MaxSize {
		return nil, tooLarge("what the gzip file expands to")
	}
	out := make([]byte, size)
	err = r.Reset(bytes.NewReader(data))
	if err == nil {
		_, err = io.ReadFull(r, out)
	}
	return out, err
}

func damaged(what string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %s ends early", ErrCutOff, what)
	}
	return fmt.Errorf("%s is damaged: %w", what, err)
}
