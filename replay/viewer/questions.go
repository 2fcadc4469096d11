package viewer

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

const (
	// A search goes in stretches that start at firstSearched frames, and grow until
	// one takes searchFor. So the first hits come soon, and the rest steadily.
	// Values may rule out a long way and then no more, so one stays short enough to replay.
	firstSearched, mostSearched = 256, 1 << 15
	searchFor                   = 500 * time.Millisecond
)

// A question is a request to trace or find, which is answered with lines of JSON as the work goes on.
type question struct {
	*Handler
	w      http.ResponseWriter
	frames query.Range
	places atomic.Int64 // taken in the pool of machines
}

// A traceLine gives the results of the frames after those of the line before, up to Through.
type traceLine struct {
	Conditions []bool       `json:"conditions"`
	Replays    bool         `json:"replays"`
	Through    replay.Frame `json:"through"`
	// Each change is a frame, and then the result of each expression from there on.
	Changes [][]any `json:"changes"`
}

// A findLine gives the hits among the frames after those of the line before, up to Through.
type findLine struct {
	Through replay.Frame      `json:"through"`
	Hits    [][2]replay.Frame `json:"hits"` // the first and the last frame of each run
}

func (h *Handler) serveQuestion(w http.ResponseWriter, r *http.Request, route string) {
	ctx, params := r.Context(), r.URL.Query()
	frames, err := parseRange(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	q := &question{Handler: h, w: w, frames: frames}
	history, err := h.store.History(ctx, frames.Branch)
	if err == nil && frames.From <= history.Len() { // a job's newest frames take a moment to reach the store
		q.frames.To = min(frames.To, history.Len())
		o := q.options(ctx, history.Recording())
		if route == "trace" {
			err = q.trace(ctx, params["watch"], o)
		} else {
			err = q.find(ctx, params.Get("where"), history.Recording().Header.NoLog, o)
		}
	}
	q.releasePlaces()
	if err != nil {
		q.tell(map[string]string{"error": err.Error()})
	}
}

// parseRange reads the branch and the frames that a URL names.
func parseRange(r *http.Request) (query.Range, error) {
	params := r.URL.Query()
	name, err := replay.ParseName(params.Get("branch"))
	from, fromErr := strconv.ParseInt(params.Get("from"), 10, 64)
	to, toErr := strconv.ParseInt(params.Get("to"), 10, 64)
	return query.Range{Branch: name, From: replay.Frame(from), To: replay.Frame(to)}, cmp.Or(err, fromErr, toErr)
}

// options leave half of the processors, and most of the machines, to the pictures.
func (q *question) options(ctx context.Context, recording replay.RecordingInfo) query.Options {
	return query.Options{
		Workers: max(1, min(runtime.GOMAXPROCS(0)/2, cap(q.machines.places)/4)),
		NewMachine: func() (emu.Machine, error) {
			m, err := q.machines.open(ctx, recording)
			if err == nil {
				q.places.Add(1)
			}
			return m, err
		},
	}
}

// releasePlaces follows a query, which closes its machines itself.
func (q *question) releasePlaces() {
	for range q.places.Swap(0) {
		q.machines.release()
	}
}

// tell drops errors, since a broken connection ends the request's context.
func (q *question) tell(line any) {
	control := http.NewResponseController(q.w)
	_ = control.SetWriteDeadline(time.Now().Add(pingEvery)) // a reader that has stalled must not keep machines
	_ = json.NewEncoder(q.w).Encode(line)
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}

func (q *question) trace(ctx context.Context, expressions []string, o query.Options) error {
	line := traceLine{Through: q.frames.From - 1, Changes: [][]any{}}
	flush := func() {
		q.tell(line)
		line.Changes = line.Changes[:0]
	}
	o.Progress = func(_, _ replay.Frame) { flush() }
	t, err := query.NewTrace(ctx, q.store, []query.Range{q.frames}, expressions, o)
	if err != nil {
		return err
	}
	line.Conditions, line.Replays = t.IsCondition, t.Replays
	flush()
	var last []float64
	err = t.Run(ctx, func(_ replay.Name, frame replay.Frame, results []float64) error {
		line.Through = frame
		if last == nil || !sameResults(last, results) {
			change := []any{frame}
			for _, result := range results {
				change = append(change, finiteOrNil(result))
			}
			last, line.Changes = append(last[:0], results...), append(line.Changes, change)
		}
		return nil
	})
	if err == nil && line.Through < q.frames.To { // imported states may end before the range
		line.Through = q.frames.To
		flush()
	}
	return err
}

func sameResults(a, b []float64) bool {
	for i := range a {
		if cmp.Compare(a[i], b[i]) != 0 { // which takes NaN for equal to itself
			return false
		}
	}
	return true
}

func finiteOrNil(n float64) any {
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return nil
	}
	return n
}

// find is told that the frames are sparse where only imported states are frames.
func (q *question) find(ctx context.Context, condition string, sparse bool, o query.Options) error {
	part := q.frames
	for size := replay.Frame(firstSearched); ; part.From = part.To + 1 {
		part.To = min(part.From+size-1, q.frames.To)
		began := time.Now()
		found, err := query.Find(ctx, q.store, []query.Range{part}, condition, true, o)
		q.releasePlaces()
		if err != nil {
			return err
		}
		line := findLine{Through: part.To, Hits: [][2]replay.Frame{}}
		for _, run := range found {
			line.Hits = append(line.Hits, [2]replay.Frame{run.From, run.To})
		}
		q.tell(line)
		if part.To == q.frames.To {
			return nil
		}
		if time.Since(began) < searchFor && (size < mostSearched || sparse) {
			size *= 2
		}
	}
}
