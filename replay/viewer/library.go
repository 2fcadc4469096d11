package viewer

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/reel/reel/replay"
)

// A library is the answer to "recordings".
type library struct {
	Bytes      int64     `json:"bytes"`
	Cap        int64     `json:"cap"` // 0 for none
	Shared     int64     `json:"shared"`
	Recordings []summary `json:"recordings"`
}

type summary struct {
	Name     string       `json:"name"`
	Machine  string       `json:"machine"`
	Rate     float64      `json:"rate"`
	Branch   string       `json:"branch"`   // the one to open
	Identity string       `json:"identity"` // of that branch
	Length   replay.Frame `json:"length"`   // of that branch
	Frames   replay.Frame `json:"frames"`   // of the longest branch
	Branches int          `json:"branches"`
	States   int64        `json:"states,omitempty"` // if it has nothing else
	Bytes    int64        `json:"bytes"`
	Written  time.Time    `json:"written"`
	Live     bool         `json:"live"`
	Pinned   bool         `json:"pinned"`
}

func (h *Handler) serveLibrary(w http.ResponseWriter, r *http.Request) {
	listings, err := h.store.List(r.Context(), "")
	var usage replay.Usage
	if err == nil {
		usage, err = h.store.Usage(r.Context())
		if errors.Is(err, replay.ErrCorrupt) { // it hides the recordings' sizes, and the sound ones still open
			err = nil
		}
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	sizes := map[string]int64{}
	for _, u := range usage.Recordings {
		sizes[u.Name] = u.Bytes
	}
	l := library{Bytes: usage.Bytes, Shared: usage.Shared, Recordings: []summary{}}
	if usage.Cap != replay.NoCap {
		l.Cap = usage.Cap
	}
	for _, listing := range listings {
		l.Recordings = append(l.Recordings, summarize(listing, sizes[listing.Name]))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(l) // fails only if the browser has left
}

func summarize(l replay.Listing, bytes int64) summary {
	info := l.Header.Machine
	s := summary{
		Name: l.Name, Machine: cmp.Or(info.System, info.Name), Rate: info.FrameRate.PerSecond(),
		Branches: len(l.Branches), Bytes: bytes, Pinned: l.Pinned,
	}
	for _, b := range l.Branches {
		if s.Branch == "" || b.Live || !s.Live && b.Name.Branch == replay.Root {
			s.Branch, s.Length, s.Identity = b.Name.Branch, b.Frames, b.Identity
		}
		if b.Written.After(s.Written) {
			s.Written = b.Written
		}
		if l.Header.NoLog {
			s.States += b.Keyframes
		}
		s.Frames, s.Live = max(s.Frames, b.Frames), s.Live || b.Live
	}
	return s
}
