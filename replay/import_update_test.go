package replay_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/reel/reel/replay"
)

// extension returns states that follow those of a branch as it is now.
func (f *fixture) extension(name string, states ...[]byte) replay.States {
	h := must(f.History(f.tb.Context(), named(name)))(f.tb)
	set := statesOf(h.Name().Recording, states)
	for i := range set.Frames {
		set.Frames[i] = h.Len() + replay.Frame(i) + 1
	}
	set.Extends = h
	return set
}

func (f *fixture) wantStates(name, want string) {
	f.tb.Helper()
	ctx := f.tb.Context()
	h := must(f.History(ctx, named(name)))(f.tb)
	var got []string
	for frame, err := range h.Keyframes(ctx, 0) {
		check(f.tb, err)
		got = append(got, string(must(h.State(ctx, frame))(f.tb)))
	}
	if fmt.Sprint(got) != want {
		f.tb.Errorf("%s holds %v, want %s", name, got, want)
	}
}

func letters(s string) [][]byte { return bytes.Split([]byte(s), nil) }

func TestExtendedStatesSyncAsOneRecording(t *testing.T) {
	ctx, here, there := t.Context(), newFixture(t), newFixture(t)
	check(t, here.Import(ctx, statesOf("slots", letters("ab"))))
	here.push(there)
	stale := here.extension("slots", letters("x")...)
	check(t, here.Import(ctx, here.extension("slots", letters("cd")...)))
	wantError(t, here.Import(ctx, stale), replay.ErrConflict, "has changed")
	report := here.push(there)
	if len(report.Branches) != 1 || report.Branches[0].Result != replay.SyncUpdated {
		t.Errorf("the push did %+v", report.Branches)
	}
	there.wantStates("slots", "[a b c d]")
}

func TestStatesExtendedApartAreBothKept(t *testing.T) {
	for _, theirs := range []string{"x", "xy", "xyz", "cy"} {
		ctx, here, there := t.Context(), newFixture(t), newFixture(t)
		check(t, here.Import(ctx, statesOf("slots", letters("ab"))))
		here.push(there)
		check(t, here.Import(ctx, here.extension("slots", letters("cd")...)))
		check(t, there.Import(ctx, there.extension("slots", letters(theirs)...)))
		_, err := here.sync(there, replay.SyncOptions{})
		wantError(t, err, replay.ErrConflict, "another future")
		must(there.sync(here, replay.SyncOptions{KeepBoth: true}))(t)
		here.push(there)
		both := fmt.Sprintf("%s", letters("ab"+theirs))
		here.wantStates("slots/root", "[a b c d]")
		here.wantStates("slots/root-2", both)
		there.wantStates("slots/root", both)
		there.wantStates("slots/root-2", "[a b c d]")
	}
}

func TestAReplacedStateCostsWhatChanged(t *testing.T) {
	for _, size := range []int{200 << 10, 3 << 20} {
		ctx, f := t.Context(), newFixture(t)
		both := make([]byte, 2*size)
		fillRandomly(both)
		check(t, f.Import(ctx, statesOf("slots", [][]byte{both[:size], both[size:]})))
		before := must(f.Usage(ctx))(t).Bytes
		changed := bytes.Clone(both[:size])
		changed[size/2]++
		check(t, f.Import(ctx, f.extension("slots", changed)))
		must(f.Collect(ctx, replay.CollectOptions{}))(t)
		grown := must(f.Usage(ctx))(t).Bytes - before
		if grown > int64(size)/8 {
			t.Errorf("one byte of %d changed, and the store grew by %d", size, grown)
		}
	}
}
