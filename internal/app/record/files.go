package record

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/spec"
)

const maxAttachment = 256 << 20

// readFiles reads the script, the battery save and the attachments, before anything is made.
func (j *job) readFiles(ctx context.Context) (err error) {
	if j.Inputs != "" {
		if j.script, err = j.readScript(ctx, j.Inputs); err != nil {
			return err
		}
	}
	if j.Battery != "" {
		if j.Machine.Battery, err = machines.ReadBattery(j.Battery); err != nil {
			return err
		}
	}
	j.attachments = map[string][]byte{}
	for _, path := range j.Attach {
		name := filepath.Base(path)
		_, twice := j.attachments[name]
		if twice {
			return fault.Usagef("two attachments are named %s", name)
		}
		if j.attachments[name], err = j.readAtMost(path, maxAttachment); err != nil {
			return fmt.Errorf("attach: %w", err)
		}
	}
	return nil
}

func (j *job) readScript(ctx context.Context, path string) (*movie.Movie, error) {
	data, err := j.readAtMost(path, movie.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("read the input script: %w", err)
	}
	script, err := movie.ParseScript(ctx, data)
	if err == nil {
		return script, nil
	}
	m, notMovie := movie.Parse(ctx, data)
	if notMovie == nil && m.Format != movie.Script {
		return nil, fmt.Errorf("%s is a movie and not an input script; import records it", path)
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

// readAtMost reads a file, a pipe, or Stdin for "-".
func (j *job) readAtMost(path string, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("%s is larger than the limit of %s", path, spec.Size(limit))
	r := j.Stdin
	if path != "-" || r == nil {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		info, err := f.Stat()
		if err == nil && info.Size() > limit {
			return nil, tooLarge
		}
		r = f
	}
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}
