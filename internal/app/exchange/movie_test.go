package exchange

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/replay"
)

func parse(t *testing.T, data string) *movie.Movie {
	t.Helper()
	m, err := movie.Parse(t.Context(), []byte(data))
	check(t, err)
	return m
}

func importMovie(ctx context.Context, s *replay.Store, name string, m *movie.Movie, o MovieOptions) error {
	p, err := Prepare(m, o)
	if err != nil {
		return err
	}
	defer p.Close()
	return p.Record(ctx, s, name, nil)
}

func exportMovie(t *testing.T, s *replay.Store, name string, from replay.Frame, o WriteOptions) (string, Written, error) {
	var out bytes.Buffer
	h := history(t, s, name)
	written, err := WriteMovie(t.Context(), &out, s, h, Span{from, h.Len()}, o)
	if err != nil && out.Len() > 0 {
		t.Errorf("%d bytes were written before the error %v", out.Len(), err)
	}
	return out.String(), written, err
}

func record(t *testing.T, s *replay.Store, name string, m emu.Machine, o replay.RecordOptions, entries ...replay.Entry) {
	r, err := s.Create(t.Context(), name, m, o)
	check(t, err)
	for _, e := range entries {
		check(t, r.Step(e))
	}
	check(t, r.Close(t.Context()))
}

// logOf returns the input and the check of each entry after a frame.
func logOf(t *testing.T, s *replay.Store, name string, from replay.Frame) (log []string) {
	for l, err := range history(t, s, name).Entries(t.Context(), from+1) {
		check(t, err)
		log = append(log, fmt.Sprintf("%x %04x", l.Input, l.Check))
	}
	return log
}

const script = "7 -\n1 start\n25 right a\n9 left b\n"

func TestAMovieComesBackAsTheSameLogInEveryFormat(t *testing.T) {
	for _, system := range append([]string{"arena"}, testrom.Systems...) {
		t.Run(system, func(t *testing.T) {
			s, o, text := newStore(t), MovieOptions{}, script
			if system != "arena" {
				o.Machine.ROM = testrom.Path(t, system)
			} else {
				text = strings.Replace(text, "start", "up", 1)
			}
			check(t, importMovie(t.Context(), s, "first", parse(t, text), o))
			want := logOf(t, s, "first", 0)
			if len(want) != 42 || want[6][0] != ' ' || want[7][0] == ' ' {
				t.Fatalf("the first button is not entry 8 of 42: %q", want)
			}
			for _, format := range []movie.Format{movie.BizHawk, movie.StableRetro, movie.FCEUX, movie.Script} {
				data, written, err := exportMovie(t, s, "first", 0, WriteOptions{Format: format})
				if format == movie.FCEUX && system != "NES" && system != "arena" {
					wantError(t, err, "an .fm2 is for the NES")
					continue
				}
				check(t, err)
				if len(written.Notes) > 0 && system != "arena" && format != movie.StableRetro {
					t.Errorf("%s: got the notes %q", format, written.Notes)
				}
				check(t, importMovie(t.Context(), s, string(format), parse(t, data), o))
				diff := cmp.Diff(want, logOf(t, s, string(format), 0))
				if diff != "" {
					t.Errorf("%s: %s", format, diff)
				}
			}
		})
	}
}

const fm2 = "version 3\nromFilename Test\nrerecordCount 77\ncomment author Someone\nport0 1\n%s\n|0|........|||\n|0|RL......|||\n"

func TestHeaderComesBack(t *testing.T) {
	s := newStore(t)
	m := parse(t, fmt.Sprintf(fm2, "subtitle 1 Hello"))
	check(t, importMovie(t.Context(), s, "run", m, MovieOptions{Machine: machines.Choice{ROM: testrom.Path(t, "NES")}}))
	data, _, err := exportMovie(t, s, "run", 0, WriteOptions{Format: movie.FCEUX})
	check(t, err)
	for _, line := range []string{"romFilename Test", "rerecordCount 77", "comment author Someone", "subtitle 1 Hello"} {
		if !strings.Contains(data, line+"\n") {
			t.Errorf("no %q in\n%s", line, data)
		}
	}
}

func TestDoubtsAreRefusedOrNoted(t *testing.T) {
	for _, c := range []struct{ system, header, want string }{
		{"NES", "romChecksum base64:AAAAAAAAAAAAAAAAAAAAAQ==", "not the one that the movie was made with"},
		{"NES", "savestate base64:AAAA", "cannot play frame 0"},
		{"SNES", "", "the movie is for the NES, and the ROM is for the SNES"},
	} {
		m, o := parse(t, fmt.Sprintf(fm2, c.header)), MovieOptions{Machine: machines.Choice{ROM: testrom.Path(t, c.system)}}
		_, err := Prepare(m, o)
		wantError(t, err, c.want, "--force")
		o.Force = true
		p, err := Prepare(m, o)
		check(t, err)
		p.Close()
		if len(p.Notes) != 2 || !strings.Contains(p.Notes[0], c.want) || !strings.Contains(p.Notes[1], "frame 2 is the first to hold opposite") {
			t.Errorf("got the notes %q", p.Notes)
		}
	}
}

func TestInterruptedImportLeavesNoRecording(t *testing.T) {
	s := newStore(t)
	p, err := Prepare(parse(t, "500 left"), MovieOptions{})
	check(t, err)
	defer p.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err = p.Record(ctx, s, "run", func(done, _ int64) {
		if done == 100 {
			if slices.Contains(recordings(t, s), "run") {
				t.Error("the recording has its name before it is whole")
			}
			cancel()
		}
	})
	left := recordings(t, s)
	if !errors.Is(err, context.Canceled) || len(left) != 0 {
		t.Errorf("got %v and the recordings %q", err, left)
	}
}

func TestImportClearsWhatAKilledOneLeft(t *testing.T) {
	s := newStore(t)
	record(t, s, "run"+unfinished, arena.New(), replay.RecordOptions{}, replay.Entry{})
	check(t, importMovie(t.Context(), s, "run", parse(t, "5 left"), MovieOptions{}))
	got := recordings(t, s)
	if !slices.Equal(got, []string{"run"}) {
		t.Errorf("got the recordings %q", got)
	}
}

func TestWhatAMovieCannotHoldIsNamed(t *testing.T) {
	s := newStore(t)
	record(t, s, "bot", arena.New(), replay.RecordOptions{},
		replay.Entry{Human: []byte{1}},
		replay.Entry{Decisions: []replay.Decision{{Options: []string{"a"}}}},
		replay.Entry{Writes: []replay.Write{{Region: "ram", Data: []byte{1}}}},
		replay.Entry{Input: arena.Input{Ops: []arena.Op{{Verb: arena.Push, VX: 9}}}.Append(nil)},
		replay.Entry{Writes: []replay.Write{{Region: "ram", Data: []byte{2}}}})
	_, _, err := exportMovie(t, s, "bot", 0, WriteOptions{Format: movie.Script})
	wantError(t, err, "frame 3: a movie or a script cannot hold RAM writes", "frame 4: a movie or a script cannot hold operations")
	data, written, err := exportMovie(t, s, "bot", 0, WriteOptions{Format: movie.Script, Force: true})
	check(t, err)
	if parse(t, data).Frames.Len() != 5 || len(written.Notes) != 4 {
		t.Fatalf("got %q with the notes %q", data, written.Notes)
	}
	for i, note := range written.Notes {
		if !strings.Contains(note, fmt.Sprint("from frame ", i+1)) {
			t.Errorf("got the note %q", note)
		}
	}
}

func TestStartFromAStateIsKeptOrRefused(t *testing.T) {
	s, rom := newStore(t), testrom.Path(t, "NES")
	m := testrom.Open(t, libretro.Options{ROM: rom})
	right := replay.Entry{Input: pad.Input{Pads: [pad.Players]pad.Buttons{pad.Right}}.Append(nil)}
	for range 9 {
		check(t, right.Apply(m))
	}
	record(t, s, "later", m, replay.RecordOptions{ROMPath: rom}, slices.Repeat([]replay.Entry{{}, right}, 20)...)

	for _, from := range []replay.Frame{0, 17, 30} {
		for _, format := range []movie.Format{movie.BizHawk, movie.FCEUX} {
			_, _, err := exportMovie(t, s, "later", from, WriteOptions{Format: format})
			wantError(t, err, fmt.Sprintf("frame %d: ", from), "cannot hold a start from a save state")
		}
		data, written, err := exportMovie(t, s, "later", from, WriteOptions{Format: AnyBK2})
		check(t, err)
		if written.Format != movie.StableRetro {
			t.Fatalf("got the format %s", written.Format)
		}
		name := fmt.Sprint("from", from)
		check(t, importMovie(t.Context(), s, name, parse(t, data), MovieOptions{Machine: machines.Choice{ROM: rom}}))
		diff := cmp.Diff(logOf(t, s, "later", from), logOf(t, s, name, 0))
		if diff != "" {
			t.Error(diff)
		}
	}

	// Without the game, only an imported movie still knows how it began.
	check(t, os.Remove(rom))
	t.Setenv("REEL_ROMS", "")
	_, _, err := exportMovie(t, s, "from17", 0, WriteOptions{Format: movie.FCEUX})
	wantError(t, err, "cannot hold a start from a save state")
	_, written, err := exportMovie(t, s, "later", 0, WriteOptions{Format: movie.FCEUX})
	check(t, err)
	if !strings.Contains(strings.Join(written.Notes, "\n"), "could not be checked") {
		t.Errorf("got the notes %q", written.Notes)
	}
}

// noisy is a core that saves a thousand bytes which it never sets.
type noisy struct {
	*libretro.Machine
	noise byte
}

func (m noisy) Snapshot(dst []byte) ([]byte, error) {
	return m.Machine.Snapshot(append(dst, bytes.Repeat([]byte{m.noise}, 1000)...))
}

func (m noisy) Restore(state []byte) error { return m.Machine.Restore(state[1000:]) }

func TestPowerOnIsToldFromLaterThroughUnstableBytes(t *testing.T) {
	for _, system := range testrom.Systems {
		o := libretro.Options{ROM: testrom.Path(t, system)}
		open := func() (emu.Machine, error) { return noisy{testrom.Open(t, o), 1}, nil }
		m := noisy{testrom.Open(t, o), 2}
		for frame := range 3 {
			state, err := m.Snapshot(nil)
			check(t, err)
			fresh, _ := open()
			got, err := isFirstState(t.Context(), fresh, open, state)
			if err != nil || got != (frame == 0) {
				t.Errorf("%s: frame %d is taken for power-on: %v, %v", system, frame, got, err)
			}
			check(t, m.Step(nil))
		}
	}
}
