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
)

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
	stop context.CancelFunc
	feed feed

	status   jobMessage
	reported time.Time
	// tell sends the status. Unlike the job's context, it outlasts a stop.
	tell func()
}

// start is called with s.mu held.
func (s *session) start(ctx context.Context, r request) error {
	j := &job{session: s, status: jobMessage{Type: "job", Job: r.Job, State: "preparing", Branch: r.Branch, Frame: r.Frame}}
	j.feed.news, j.tell = make(chan struct{}, 1), func() { s.send(ctx, j.status) }
	work := j.record
	switch {
	case s.job != nil:
		return errors.New("this tab is busy; stop what it is doing first")
	case r.Job == jobVerify:
		work = j.verify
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
		err := work(working, replay.Name{Recording: s.recording.Name, Branch: r.Branch})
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

func (j *job) verify(ctx context.Context, name replay.Name) error {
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
	j.status.Diverged = report.DivergedAt
	switch {
	case report.DivergedAt > 0:
		j.status.Error = fmt.Sprintf("%s first differs from what was recorded at frame %d", name.Branch, report.DivergedAt)
	case len(report.Damaged) > 0:
		j.status.Error = fmt.Sprintf("%s replays exactly, but its keyframe at frame %d is damaged; verify --repair rebuilds it", name.Branch, report.Damaged[0])
	default:
		j.status.Note = fmt.Sprintf("%s replays exactly, up to frame %d", name.Branch, report.Frames)
	}
	return nil
}
