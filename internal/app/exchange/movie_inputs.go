package exchange

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// InputsFor reads the movie or the script at path, to be laid into the recording of a
// moment. It makes the checks of an import, and returns the input of each entry from the first.
func InputsFor(ctx context.Context, at spec.Moment, path string, o MovieOptions, l notify.Listener) (iter.Seq[[]byte], error) {
	m, err := movie.ReadFile(ctx, path)
	if err != nil {
		return nil, err
	}
	if o.Machine, err = o.Machine.For(at.History.Recording()); err != nil {
		return nil, err
	}
	p, err := Prepare(m, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer p.Close()
	if err := p.checkStart(ctx, at); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, note := range slices.Concat(m.Notes, p.Notes) {
		l.Warnf("%s: %s", path, note)
	}
	return p.inputs(), nil
}

// checkStart compares the movie's start with the recording's, by their RAM. A script has no
// start of its own. RAM at power-on can differ to no effect, so that is only noted.
func (p *Playback) checkStart(ctx context.Context, at spec.Moment) error {
	if p.movie.Format == movie.Script {
		return nil
	}
	m, err := p.options.Machine.Open()
	if err != nil {
		return err
	}
	defer machines.Close(m)
	if _, err := at.Store.Play(ctx, at.History.Name(), m, replay.PlayOptions{CacheBytes: replay.NoCache}); err != nil {
		return err
	}
	switch name := at.History.Name().Recording; {
	case sameRAM(m, p.machine):
	case p.movie.Start != nil && !p.options.Force:
		return fmt.Errorf("the movie starts from another state than %s; import makes it a recording of its own, and --force takes its inputs alone", name)
	default:
		p.Notes = append(p.Notes, fmt.Sprintf("the movie starts with other RAM than %s, so its inputs may play differently there", name))
	}
	return nil
}

func sameRAM(a, b emu.Machine) bool {
	first, okA := a.(emu.Memory)
	second, okB := b.(emu.Memory)
	return !okA || !okB || slices.EqualFunc(first.RAM(), second.RAM(), func(a, b emu.Region) bool { return bytes.Equal(a.Data, b.Data) })
}

// inputs yields the input of each entry, in one buffer. It does not need the machine.
func (p *Playback) inputs() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var input []byte
		for _, in := range p.frames.All() {
			input = in.Append(input[:0])
			if !yield(input) {
				return
			}
		}
	}
}
