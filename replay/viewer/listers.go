package viewer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/replay"
)

// A sharedLister serves all the tabs of one recording, so that its branches are read and held once.
type sharedLister struct {
	users int // guarded by the Handler's mu

	mu     sync.Mutex
	lister replaybridge.Lister[replay.Listing]
}

// follow returns a function that lists a recording, and one to call when that is no longer needed.
func (h *Handler) follow(recording string) (list func(context.Context) (*replay.Listing, error), done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	shared := h.listers[recording]
	if shared == nil {
		shared = &sharedLister{lister: replaybridge.NewLister[replay.Listing](h.store, recording)}
		h.listers[recording] = shared
	}
	shared.users++
	list = func(ctx context.Context) (*replay.Listing, error) {
		shared.mu.Lock()
		defer shared.mu.Unlock()
		l, err := shared.lister.List(ctx)
		if errors.Is(err, replay.ErrNotFound) {
			err = h.missing(ctx, recording)
		}
		return l, err
	}
	return list, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		shared.users--
		if shared.users == 0 {
			delete(h.listers, recording)
		}
	}
}

// missing explains why a recording, or a branch, is not found.
func (h *Handler) missing(ctx context.Context, name string) error {
	evictions, _ := h.store.Evictions(ctx) // they only sharpen the message
	for _, e := range slices.Backward(evictions) {
		if e.Recording == name {
			return fmt.Errorf("%s was evicted at %s to keep the store under its cap; pin a recording to keep it",
				name, e.At.Format(time.DateTime))
		}
	}
	return fmt.Errorf("%s is not in the store: it may have been removed or renamed", name)
}
