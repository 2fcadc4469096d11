package viewer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/reel/reel/replay"
)

const (
	maxSockets = 64
	// A seek that a newer one has overtaken may take this long in all, so that
	// a steady drag shows pictures and a long seek is never waited for.
	staleAfter = 120 * time.Millisecond
	// A page that answers no ping has lost its network, and gives up its machine.
	pingEvery = 30 * time.Second
)

// A problemMessage says that a request failed, or with Gone that the session has.
type problemMessage struct {
	Type string `json:"type"`
	ID   int64  `json:"id,omitempty"`
	Text string `json:"text"`
	Gone bool   `json:"gone,omitempty"`
}

// A session serves one tab's view of one recording.
type session struct {
	*Handler
	conn      *websocket.Conn
	recording replay.RecordingInfo
	list      func(context.Context) (*replay.Listing, error)
	view      atomic.Pointer[view]
	tasks     sync.WaitGroup
	seeks     chan request  // holds the newest one that has not been started
	lags      chan request  // likewise
	changed   chan struct{} // makes the watcher look at once
	controls  controls
	// asking is held until an ask is answered, so that one which takes the
	// recording away is answered before the session ends of it.
	asking sync.Mutex

	mu       sync.Mutex
	overtake func() // tells the cursor's work under way that there is a newer seek
	dropLag  func() // ends the search for lag, if that is under way
	job      *job
	drafts   map[string]draftSteps // by the identity of their branch
}

func (h *Handler) serveSocket(w http.ResponseWriter, r *http.Request) {
	recording := r.URL.Query().Get("recording")
	if recording == "" {
		http.Error(w, "no recording was named", http.StatusBadRequest)
		return
	}
	var first view
	if text := r.URL.Query().Get("view"); text != "" {
		if err := json.Unmarshal([]byte(text), &first); err != nil {
			http.Error(w, "the view cannot be read: "+err.Error(), http.StatusBadRequest)
			return
		}
	}
	select {
	case h.sockets <- struct{}{}:
		defer func() { <-h.sockets }()
	default:
		http.Error(w, fmt.Sprintf("the limit of %d open tabs is reached", maxSockets), http.StatusServiceUnavailable)
		return
	}
	var o websocket.AcceptOptions
	if !fromLoopback(r) {
		o.CompressionMode = websocket.CompressionNoContextTakeover
	}
	conn, err := websocket.Accept(w, r, &o)
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = conn.CloseNow() }() // it may be closed already
	conn.SetReadLimit(maxMessage)
	s := &session{
		Handler: h, conn: conn, seeks: make(chan request, 1), lags: make(chan request, 1), changed: make(chan struct{}, 1),
		overtake: func() {}, dropLag: func() {}, drafts: map[string]draftSteps{},
	}
	var unfollow func()
	s.list, unfollow = h.follow(recording)
	defer unfollow()
	s.view.Store(&first)
	s.controls.speed, s.controls.changed = 1, make(chan struct{}, 1)
	s.serve(r.Context())
}

// serve returns once the tab has gone and all that it held is released.
func (s *session) serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer s.tasks.Wait()
	defer cancel()
	v := s.view.Load()
	l, err := s.list(ctx)
	if err != nil {
		s.end(ctx, err)
		return
	}
	s.recording = l.RecordingInfo
	s.tasks.Go(func() { s.end(ctx, s.watch(ctx, v, l)) })
	s.tasks.Go(func() { s.answerSeeks(ctx) })
	s.tasks.Go(func() { s.ping(ctx); cancel() })
	for {
		_, data, err := s.conn.Read(ctx)
		if err != nil {
			return
		}
		var r request
		err = json.Unmarshal(data, &r)
		if err == nil {
			err = s.handle(ctx, r)
		}
		if err != nil {
			s.send(ctx, problemMessage{Type: "problem", ID: r.ID, Text: err.Error()})
		}
	}
}

func (s *session) end(ctx context.Context, why error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	if why != nil && ctx.Err() == nil {
		s.send(ctx, problemMessage{Type: "problem", Text: why.Error(), Gone: true})
		_ = s.conn.Close(websocket.StatusNormalClosure, "") // the page has been told why
	}
}

func (s *session) ping(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pingEvery):
		}
		patience, cancel := context.WithTimeout(ctx, pingEvery)
		err := s.conn.Ping(patience)
		cancel()
		if err != nil {
			return
		}
	}
}

func (s *session) handle(ctx context.Context, r request) error {
	if a, ok := asks[r.Type]; ok {
		s.answerAsk(ctx, a, r)
		return nil
	}
	r.draft = s.draftOf(r.Identity)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.Type {
	case "view":
		s.view.Store(&r.View)
		s.lookNow()
	case "lag":
		select {
		case old := <-s.lags:
			s.reply(ctx, old, []bool{}, nil)
		default:
		}
		s.lags <- r
		s.dropLag()
	case "seek":
		select {
		case <-s.seeks:
		default:
		}
		s.seeks <- r
		s.overtake()
	case "start":
		return s.start(ctx, r)
	case "control":
		return s.controls.set(r.Buttons, r.Speed, s.buttons())
	case "stop":
		if s.job != nil {
			s.job.stop()
		}
	default:
		return fmt.Errorf("unknown message type %q", r.Type)
	}
	return nil
}

func (s *session) answerSeeks(ctx context.Context) {
	c := &cursor{store: s.store, pool: s.machines, recording: s.recording}
	defer c.close()
	var message []byte
	for {
		var r request
		select {
		case <-ctx.Done():
			return
		case r = <-s.seeks:
		case r = <-s.lags:
			s.answerLag(ctx, c, r)
			continue
		}
		var err error
		message, err = s.answer(ctx, c, r, message[:0])
		switch {
		case err == nil:
			_ = s.conn.Write(ctx, websocket.MessageBinary, message) // a failure ends the read loop
		case !errors.Is(err, context.Canceled):
			s.send(ctx, problemMessage{Type: "problem", ID: r.ID, Text: err.Error()})
		}
	}
}

// answer appends the frame that r asks for, unless a newer request overtakes it.
func (s *session) answer(ctx context.Context, c *cursor, r request, dst []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mu.Lock()
	j, deadline := s.job, time.Now().Add(staleAfter)
	onAir := r.Live && j != nil && j.feed.shows(r.Branch)
	if onAir {
		deadline = time.Now() // it only waits, so nothing is lost
	}
	s.overtake = sync.OnceFunc(func() { time.AfterFunc(time.Until(deadline), cancel) })
	if len(s.seeks) > 0 {
		s.overtake()
	}
	s.mu.Unlock()

	info := s.recording.Header.Machine
	var recalled replay.Logged
	if r.Recall > 0 {
		recalled = c.recall(ctx, r)
	}
	if onAir {
		return j.feed.next(ctx, r, info, recalled, dst)
	}
	err := c.seek(ctx, r)
	if errors.Is(err, replay.ErrNotFound) {
		return dst, s.missing(ctx, s.recording.Name+"/"+r.Branch)
	} else if err != nil {
		return dst, err
	}
	head := c.still.head(r, info, recalled)
	if c.player != nil {
		head.Diverged, _ = c.player.Diverged()
	} else {
		head.Unplayable = c.unplayable.Error()
	}
	return c.still.appendFrame(dst, head)
}

// A message is something that the page is told as JSON.
type message interface{ message() }

func (treeMessage) message()    {}
func (ticksMessage) message()   {}
func (jobMessage) message()     {}
func (problemMessage) message() {}
func (detailsMessage) message() {}
func (answerMessage) message()  {}

// send drops errors, since a broken connection ends the read loop.
func (s *session) send(ctx context.Context, m message) {
	data, err := json.Marshal(m)
	if err == nil {
		_ = s.conn.Write(ctx, websocket.MessageText, data)
	}
}
