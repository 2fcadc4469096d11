package probe

import (
	"bytes"
	"math/rand/v2"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
)

const (
	trialsPerTake = 60
	// freshEvery is how often a trial gets a machine that has never run.
	freshEvery = 25
	// maxTrials is how many times Options.Trials may be run on a suspect machine.
	maxTrials = 12
)

// testRestore plays straight on one machine, and replays each stretch on others.
func (p *prober) testRestore() error {
	return p.with(func(straight *subject) error {
		if err := p.meet(straight); err != nil {
			return err
		}
		return p.with(func(used *subject) error { return p.restoreTrials(straight, used) })
	})
}

// meet learns what the machine is, and takes its first snapshot.
func (p *prober) meet(s *subject) (err error) {
	p.info = emu.Describe(s.Machine)
	p.report.Machine, p.report.Version, p.report.Compared = p.info.Name, p.info.Version, s.compared()
	sampler, _ := s.Machine.(emu.Sampler)
	switch {
	case p.Input != nil:
	case p.info.InputFormat == pad.Format:
		p.Input, err = padInput(p.info)
		if err != nil {
			return err
		}
	case sampler != nil && samples(sampler):
		p.Input = sampledInput(sampler, p.Seed)
	default:
		p.Input = noInput
		p.note("Every input was empty, because the machine does not take pad inputs. Set Options.Input to test real play.")
	}
	if s.opaque() {
		p.note("The machine shows no RAM, checksum or picture, so any difference between snapshots counts as divergence.")
	}
	return s.snapshot()
}

// snapshotsFor returns how many snapshots like the subject's a take may hold.
func snapshotsFor(s *subject, wanted int) int {
	return max(1, min(wanted, maxKept/(len(s.state)+1)))
}

// restoreTrials runs the trials that were asked for. Hidden state that is wrong
// after a restore may take hundreds of trials to show, and until then looks just
// like padding. So where snapshots differ it runs more, until something shows.
func (p *prober) restoreTrials(straight, used *subject) error {
	found := &p.report.Restore
	var unstable offsets
	var deadline time.Time
	for frame, total := 0, p.Trials; found.Trials < total; {
		k := p.plan(frame, snapshotsFor(straight, min(trialsPerTake, total-found.Trials)))
		if err := k.record(straight); err != nil {
			return err
		}
		frame += len(k.Inputs) - 1
		if p.opening == nil {
			p.opening = k
		}
		if found.Trials < p.Trials {
			p.latest = k
			p.whole.extend(k)
		}
		err := p.trials(k, used, found, &unstable, func() { p.progress(stageRestore, found.Trials, total+1) })
		if err != nil {
			return err
		}
		if found.Trials == total && found.Failures == 0 && len(unstable) > 0 && total < maxTrials*p.Trials {
			if deadline.IsZero() {
				deadline = time.Now().Add(p.Patience)
			}
			if time.Now().Before(deadline) {
				total = min(total+trialsPerTake, maxTrials*p.Trials)
			}
		}
	}
	p.unstable = unstable
	return nil
}

// trials replays from each of the take's snapshots, in a random order.
func (p *prober) trials(k *take, used *subject, found *Finding, unstable *offsets, done func()) error {
	marks := k.marks()
	p.rng.Shuffle(len(marks), func(i, j int) { marks[i], marks[j] = marks[j], marks[i] })
	for _, from := range marks {
		trial := func(s *subject) error {
			distance := 1 + p.rng.IntN(8)
			if p.rng.IntN(20) == 0 {
				distance += p.rng.IntN(130)
			}
			to := k.markFrom(from + distance)
			failure, err := k.replay(s, from, to)
			if err == nil && failure == "" && !bytes.Equal(s.state, k.states[to]) {
				unstable.add(s.state, k.states[to])
				failure, err = k.follow(s, to, k.markFrom(to+30))
				failure = k.restored(from, failure)
			}
			if s != used {
				failure = because("on a fresh machine", failure)
			}
			found.add(failure)
			return err
		}
		var err error
		if found.Trials%freshEvery == 1 && found.Trials < p.Trials {
			err = p.with(trial)
		} else {
			err = trial(used)
		}
		if err != nil {
			return err
		}
		done()
	}
	return nil
}

// offsets marks the bytes in which snapshots have differed.
type offsets []bool

func (o *offsets) add(a, b []byte) {
	if bytes.Equal(a, b) {
		return
	}
	short, long := min(len(a), len(b)), max(len(a), len(b))
	*o = append(*o, make([]bool, max(0, long-len(*o)))...)
	const block = 256
	for start := 0; start < long; start += block {
		end := min(start+block, long)
		if end <= short && bytes.Equal(a[start:end], b[start:end]) {
			continue
		}
		for i := start; i < end; i++ {
			if i >= short || a[i] != b[i] {
				(*o)[i] = true
			}
		}
	}
}

func (o offsets) summary(exact bool) Unstable {
	const maxRanges = 16
	u := Unstable{Ranges: []Range{}, Harmless: exact && len(o) > 0}
	for i, differed := range o {
		if !differed {
			continue
		}
		u.Bytes++
		last := len(u.Ranges) - 1
		if last >= 0 && u.Ranges[last].Offset+u.Ranges[last].Length == i {
			u.Ranges[last].Length++
		} else if len(u.Ranges) < maxRanges {
			u.Ranges = append(u.Ranges, Range{Offset: i, Length: 1})
		}
	}
	return u
}

func samples(s emu.Sampler) bool {
	_, ok := s.SampleInput(0)
	return ok
}

// sampledInput picks among inputs that are made up now, since the machine is soon closed.
func sampledInput(s emu.Sampler, seed uint64) func(*rand.Rand) []byte {
	inputs := make([][]byte, 1024)
	for i := range inputs {
		inputs[i], _ = s.SampleInput(seed*uint64(len(inputs)) + uint64(i))
	}
	return func(rng *rand.Rand) []byte { return inputs[rng.IntN(len(inputs))] }
}
