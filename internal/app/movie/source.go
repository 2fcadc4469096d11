package movie

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
)

// A source is the bytes of a file, or of one within an archive. They are read as
// they are needed, as often as they are needed, and are never all in memory.
type source struct {
	ctx  context.Context // ends any reading
	size int64
	// file is nil if the bytes have to be expanded, which expand then starts on.
	file   io.ReaderAt
	expand func() (io.Reader, error)
	// name is what to call compressed bytes that are damaged.
	name string
}

func sourceOf(ctx context.Context, data []byte) source {
	return source{ctx: ctx, size: int64(len(data)), file: bytes.NewReader(data)}
}

// reader returns the bytes from their start.
func (s source) reader() io.Reader {
	if s.file != nil {
		return &sourceReader{s, io.NewSectionReader(s.file, 0, s.size)}
	}
	return &sourceReader{source: s}
}

type sourceReader struct {
	source
	from io.Reader
}

func (r *sourceReader) Read(p []byte) (n int, err error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if r.from == nil {
		if r.from, err = r.expand(); err != nil {
			r.from = nil
			return 0, damaged(r.name, err)
		}
	}
	n, err = r.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && r.file == nil && r.ctx.Err() == nil {
		err = damaged(r.name, err)
	}
	return n, err
}

// head returns up to the first n bytes.
func (s source) head(n int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(n, s.size)+bytes.MinRead))
	_, err := data.ReadFrom(io.LimitReader(s.reader(), n))
	return data.Bytes(), err
}

// all returns the bytes, and reads to their end, where any checksum is.
func (s source) all() ([]byte, error) { return s.head(s.size + 1) }

// gunzip returns what a gzip file holds. It reads that once, to measure it.
func gunzip(packed source) (source, error) {
	s := source{ctx: packed.ctx, name: "the gzip file"}
	s.expand = func() (io.Reader, error) { return gzip.NewReader(packed.reader()) }
	var err error
	if s.size, err = io.Copy(io.Discard, io.LimitReader(s.reader(), MaxSize+1)); err != nil {
		return s, err
	}
	if s.size > MaxSize {
		return s, tooLarge("what the gzip file expands to")
	}
	return s, nil
}

func damaged(what string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %s ends early", ErrCutOff, what)
	}
	return fmt.Errorf("%s is damaged: %w", what, err)
}
