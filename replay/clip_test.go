package replay_test

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// bundleOf opens the file that a clip writes.
func (f *fixture) bundleOf(clip *replay.Clip, o replay.ClipOptions) *fixture {
	f.tb.Helper()
	var file bytes.Buffer
	check(f.tb, clip.Export(f.tb.Context(), &file, o))
	bundle := fixtureAt(f.tb, objects.Bundle(bytes.NewReader(file.Bytes()), int64(file.Len())), replay.Options{})
	bundle.machine = f.machine
	return bundle
}

func TestAClipHasItsSourcesFrames(t *testing.T) {
	t.Parallel()
	thinned := replay.RecordOptions{Tiers: must(replay.ParseTiers("600"))(t)}
	for name, c := range map[string]struct {
		record                replay.RecordOptions
		calm, noMachine, thin bool
		from, to, start       replay.Frame
		keyframes             int64
	}{
		"across a fork":                 {from: 1000, to: 1250, start: 990, keyframes: 9},
		"from the start":                {from: 5, to: 100, start: 0, keyframes: 4},
		"of no frames":                  {from: 60, to: 60, start: 60, keyframes: 1},
		"thin":                          {thin: true, from: 1000, to: 1300, start: 990, keyframes: 1},
		"thinned":                       {record: thinned, from: 1000, to: 1300, start: 990, keyframes: 2},
		"thinned, and undisturbed":      {record: thinned, calm: true, from: 1000, to: 1300, start: 1000, keyframes: 2},
		"thinned, and without machines": {record: thinned, noMachine: true, from: 1000, to: 1300, start: 600, keyframes: 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if c.calm {
				f.machine = func() *toy.Machine { return toy.New(512) }
			}
			sums := f.record("run", 1, 1200, c.record)
			must(f.Fork(t.Context(), named("run"), 1100, "side"))(t)
			sums = f.resume("run/side", sums[:1101], 2, 200)
			newMachine := f.newMachine
			if c.noMachine {
				newMachine = nil
			}
			clip := must(f.opened("run/side").Clip(t.Context(), c.from, c.to, newMachine))(t)
			bundle, name := f.bundleOf(clip, replay.ClipOptions{Thin: c.thin}), fmt.Sprint("run-clip-", c.start)
			bundle.holds(name, sums[c.start:c.to+1])
			bundle.sound()
			if diff := cmp.Diff(f.entriesOf("run/side")[c.start:c.to], bundle.entriesOf(name), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("the entries differ:\n%s", diff)
			}
			if kept := bundle.info(name).Keyframes; kept != c.keyframes {
				t.Errorf("the clip has %d keyframes", kept)
			}
		})
	}
}

// score records frames, of which each but every seventh has its number as a value and as metadata.
func (f *fixture) score(name string, frames replay.Frame, o replay.RecordOptions) {
	f.tb.Helper()
	r := must(f.Create(f.tb.Context(), name, f.machine(), o))(f.tb)
	for frame := range frames {
		if (frame+1)%7 == 0 {
			check(f.tb, r.Step(replay.Entry{}))
			continue
		}
		check(f.tb, r.Step(replay.Entry{Values: map[string]float64{"score": float64(frame + 1), "noise": math.Sin(float64(frame))}}))
		check(f.tb, r.SetMeta("score", fmt.Sprint(frame+1)))
	}
	check(f.tb, r.Close(f.tb.Context()))
}

func TestAClipKeepsWhatIsSaidOfItsFrames(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t)
	f.score("run", 4500, replay.RecordOptions{Meta: meta{"player": "a"}, Attachments: map[string][]byte{"map": []byte("north")}})
	f.note("run", meta{"late": "1"}, 0)
	for name, frame := range map[string]replay.Frame{"before": 3989, "first": 3990, "last": 4400, "after": 4401} {
		f.mark("run", name, frame)
	}
	source, here := f.opened("run"), newFixture(t)
	here.pull(f.bundleOf(must(source.Clip(ctx, 4000, 4400, nil))(t), replay.ClipOptions{}))

	const name = "run-clip-3990"
	clip := here.opened(name)
	here.hasMarks(name, "first@0", "last@410")
	here.hasMeta(name, meta{"player": "a", "score": "4400"})
	for frame, score := range map[replay.Frame]string{0: "3989", 100: "4090"} {
		here.hasMeta(must(here.Fork(ctx, named(name), frame, ""))(t).String(), meta{"player": "a", "score": score})
	}
	for _, value := range []string{"score", "noise"} {
		if diff := cmp.Diff(must(source.Values(ctx, value, 3991, 4400))(t), must(clip.Values(ctx, value, 1, 410))(t), cmpopts.EquateNaNs()); diff != "" {
			t.Errorf("the values of %s differ:\n%s", value, diff)
		}
	}
	if total := clip.Totals()["score"]; total.Min != 3991 || total.Last != 4400 {
		t.Errorf("the score's total is %+v", total)
	}
	if data := must(clip.Attachment(ctx, "map"))(t); string(data) != "north" {
		t.Errorf("the attachment is %q", data)
	}
}

func TestAnEditKeepsTheValuesBeforeItsFirstChangeAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.score("run", 200, replay.RecordOptions{})
	must(f.planEdits("run", replay.SetInput(101, 101, []byte{1})).Record(t.Context(), f.machine(), replay.EditOptions{Branch: "try"}))(t)
	h := f.opened("run/try")
	got := must(h.Values(t.Context(), "score", 99, 102))(t)
	if fmt.Sprint(got) != "[99 100 NaN NaN]" || h.Totals()["score"].Max != 100 {
		t.Errorf("the values are %v, and the totals %v", got, h.Totals())
	}
	f.sound()
}
