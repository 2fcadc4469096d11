package viewer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

const reportEvery = 100 * time.Millisecond

// A jobKind is something that a tab can start. It has one job at a time.
type jobKind string

const (
	jobPlay   jobKind = "play"   // fork, and record what the person holds
	jobBot    jobKind = "bot"    // fork, and record the bot
	jobVerify jobKind = "verify" // replay a whole branch against its checks
	jobKeep   jobKind = "keep"   // record the tab's draft of a branch as a fork
)

// maxVerdicts is how many branches a viewer remembers the verification of.
const maxVerdicts = 1024

// A verdict is what verifying a branch has found.
type verdict struct {
	Sound    bool         `json:"sound"`
	Text     string       `json:"text"`
	Diverged replay.Frame `json:"diverged,omitempty"`
}

// A jobMessage says how a job stands.
type jobMessage struct {
	Type string  `json:"type"`
	Job  jobKind `json:"job"`
	// State is "preparing", "running" or "ended".
	State  string `json:"state"`
	Branch string `json:"branch"`
	// Frame is where a recording job started, or its last frame once it has ended.
	Frame replay.Frame `json:"frame"`
	// Done and Total count the frames of a rebuild or a verification.
	Done     replay.Frame `json:"done"`
	Total    replay.Frame `json:"total"`
	Diverged replay.Frame `json:"diverged,omitempty"`
	Note     string       `json:"note,omitempty"`
	Error    string       `json:"error,omitempty"`
}

// A job works on a machine of its own, so that its tab can go on scrubbing.
type job struct {
	*session
	kind jobKind
	stop context.CancelFunc
	feed feed

	status   jobMessage
	reported time.Time
	// tell sends the status. Unlike the job's context, it outlasts a stop.
	tell func()
}

// start is called with s.mu held.
func (s *session) start(ctx context.Context, r request) error {
	j := &job{session: s, kind: r.Job, status: jobMessage{Type: "job", Job: r.Job, State: "preparing", Branch: r.Branch, Frame: r.Frame}}
	j.feed.news, j.tell = make(chan struct{}, 1), func() { s.send(ctx, j.status) }
	work := j.record
	switch {
	case s.job != nil:
		return errors.New("this tab is busy; stop what it is doing first")
	case r.Job == jobVerify:
		work = j.verify
	case s.options.ReadOnly:
		return errReadOnly
	case r.Job == jobKeep:
		work = j.keep
	case r.Job == jobBot && s.options.Bot == nil:
		return errors.New("the viewer was started without a bot")
	case r.Job == jobPlay && s.buttons() == 0:
		return errors.New("this machine does not take a pad's input")
	case r.Job != jobBot && r.Job != jobPlay:
		return fmt.Errorf("unknown job %q", r.Job)
	}
	var working context.Context
	working, j.stop = context.WithCancel(ctx)
	s.job = j
	s.tasks.Go(func() {
		defer j.stop()
		j.tell()
		err := work(working, r)
		if err != nil && !errors.Is(err, context.Canceled) {
			j.status.Error = err.Error()
		}
		s.mu.Lock()
		s.job = nil
		s.mu.Unlock()
		j.status.State = "ended"
		j.tell()
		s.lookNow()
	})
	return nil
}

func (s *session) lookNow() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (j *job) progress(done, total replay.Frame) {
	j.status.Done, j.status.Total = done, total
	if time.Since(j.reported) >= reportEvery {
		j.reported = time.Now()
		j.tell()
	}
}

func (j *job) verify(ctx context.Context, r request) error {
	h, err := j.history(ctx, r.Branch, r.Identity)
	if err != nil {
		return err
	}
	name := h.Name()
	if err := j.machines.reserve(); err != nil {
		return err
	}
	defer j.machines.release() // Verify closes the machine itself
	newMachine := func() (emu.Machine, error) { return j.machines.newMachine(ctx, j.recording) }
	var mu sync.Mutex
	report, err := j.store.Verify(ctx, name, newMachine, replay.VerifyOptions{Workers: 1, Progress: func(done, total replay.Frame) {
		mu.Lock()
		defer mu.Unlock()
		j.progress(done, total)
	}})
	if err != nil && !errors.Is(err, replay.ErrDiverged) {
		return err
	}
	v := verdict{Diverged: report.DivergedAt}
	switch {
	case report.DivergedAt > 0:
		v.Text = fmt.Sprintf("first differs from what was recorded at frame %d", report.DivergedAt)
	case len(report.Damaged) > 0:
		v.Text = fmt.Sprintf("replays exactly, but its keyframe at frame %d is damaged; verify --repair rebuilds it", report.Damaged[0])
	default:
		v.Sound, v.Text = true, fmt.Sprintf("replays exactly, up to frame %d", report.Frames)
	}
	j.verdicts.Add(h.Identity(), v)
	j.status.Diverged = v.Diverged
	if v.Sound {
		j.status.Note = name.Branch + " " + v.Text
	} else {
		j.status.Error = name.Branch + " " + v.Text
	}
	return nil
}
