package app_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/bots"
	"github.com/reel/reel/internal/app/catalog"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/inspect"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/record"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lastCount is a Meter that keeps how much was last said to be done.
type lastCount struct {
	done    int64
	stopped bool
}

func (c *lastCount) Set(done, _ int64) { c.done = done }
func (c *lastCount) Stop()             { c.stopped = true }

func TestAFrontEndNeedsNoCommandLine(t *testing.T) {
	ctx, top := t.Context(), t.TempDir()
	t.Setenv("REEL_STORE", "")
	t.Chdir(top)
	var meter lastCount
	opener := stores.Opener{Listener: notify.Listener{Task: func(string, notify.Unit) notify.Meter { return &meter }}}

	run := replay.Name{Recording: "run"}
	recorded, err := record.Run(ctx, opener, record.Options{Name: run, Inputs: "-", Stdin: strings.NewReader("50 right\n")})
	check(t, err)
	if recorded.Frames != 50 || meter != (lastCount{49, true}) {
		t.Errorf("recorded %+v, with progress %+v", recorded, meter)
	}

	// From a folder further down, the same store is found.
	below := filepath.Join(top, "a", "b")
	check(t, os.MkdirAll(below, 0o777))
	t.Chdir(below)
	if opener.Address() != filepath.Join(top, stores.DefaultFolder) {
		t.Fatalf("the store is taken to be %s", opener.Address())
	}
	_, err = record.Run(ctx, opener, record.Options{Name: run, Resume: true, Bot: bots.Choice{Name: "random"}, Frames: new(int64(10))})
	check(t, err)

	at, err := opener.OpenSpec(ctx, "run@-20")
	check(t, err)
	defer at.Store.Close()
	sought, err := inspect.Seek(ctx, at, inspect.SeekOptions{RAM: true}, notify.Listener{})
	check(t, err)
	straight := arena.New()
	for range 40 {
		check(t, straight.Step(pad.Input{Pads: [pad.Players]pad.Buttons{pad.Right}}.Append(nil)))
	}
	if sought.Frame != 40 || !bytes.Equal(sought.RAM, straight.RAM()[0].Data) {
		t.Errorf("the seek gives frame %d, or RAM that is not that of straight play", sought.Frame)
	}

	listing, err := catalog.List(ctx, at.Store, replay.Name{})
	check(t, err)
	if len(listing) != 1 || listing[0].Name != "run" || len(listing[0].Branches) != 1 || listing[0].Branches[0].Frames != 60 {
		t.Errorf("the listing is %+v", listing)
	}

	_, err = opener.OpenSpec(ctx, "run@soon")
	if fault.KindOf(err) != fault.Misused {
		t.Errorf("a malformed moment gives: %v", err)
	}
}

func TestAMachineMarkedInexactIsRecordedAsSuchAndWarnedOfOnResuming(t *testing.T) {
	ctx := t.Context()
	var warnings []string
	opener := stores.Opener{Chosen: t.TempDir(), Listener: notify.Listener{Warning: func(w string) { warnings = append(warnings, w) }}}
	warnsToPin := func(name string, resume bool) bool {
		warnings = nil
		_, err := record.Run(ctx, opener, record.Options{Name: replay.Name{Recording: name}, Resume: resume, Frames: new(int64(1))})
		check(t, err)
		return strings.Contains(strings.Join(warnings, "\n"), "since "+name+" was made; pin it")
	}
	if warnsToPin("before", false) || warnsToPin("before", true) {
		t.Errorf("an exact machine gets %q", warnings)
	}
	s, err := opener.Open(ctx)
	check(t, err)
	defer s.Close()
	check(t, s.MarkInexact(ctx, arena.New().Info()))
	if !warnsToPin("before", true) {
		t.Errorf("a recording that was made as exact gets only %q", warnings)
	}
	if warnsToPin("after", false) || warnsToPin("after", true) {
		t.Errorf("a recording that was made as inexact gets %q", warnings)
	}
	h, err := s.History(ctx, replay.Name{Recording: "after"})
	check(t, err)
	if !h.Recording().Header.Machine.Inexact {
		t.Error("the new recording is not inexact")
	}
}

func TestADryRunRemovesADamagedRecordingAsTheRealOneDoes(t *testing.T) {
	ctx, opener := t.Context(), stores.Opener{Chosen: t.TempDir()}
	lost := []replay.Name{{Recording: "lost"}}
	_, err := record.Run(ctx, opener, record.Options{Name: lost[0], Frames: new(int64(10))})
	check(t, err)
	itsFiles, err := filepath.Glob(filepath.Join(opener.Chosen, "packs", "*-1.*"))
	check(t, err)
	_, err = record.Run(ctx, opener, record.Options{Name: replay.Name{Recording: "later"}, Frames: new(int64(1))})
	check(t, err)
	for _, file := range itsFiles {
		check(t, os.RemoveAll(file))
	}
	s, err := opener.Open(ctx)
	check(t, err)
	defer s.Close()
	if _, err := catalog.List(ctx, s, lost[0]); fault.KindOf(err) != fault.Damaged {
		t.Fatalf("listing it gives %v", err)
	}
	for _, dryRun := range []bool{true, false} {
		result, err := catalog.Remove(ctx, s, lost, catalog.RemoveOptions{DryRun: dryRun}, notify.Listener{})
		if err != nil || len(result.Removed) != 1 {
			t.Errorf("the result is %+v, %v", result, err)
		}
	}
}
