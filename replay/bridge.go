package replay

import (
	"context"
	"iter"

	"github.com/reel/reel/internal/replaybridge"
)

// storeBridge has the methods of [replaybridge.Store], which says what they do.
type storeBridge struct{ *Store }

var _ replaybridge.Listers[Listing] = storeBridge{}

func init() {
	replaybridge.OfStore = func(s replaybridge.PublicStore) replaybridge.Store { return storeBridge{s.(*Store)} }
	replaybridge.ValueSpans = func(ctx context.Context, h replaybridge.PublicHistory, from, to int64) iter.Seq2[replaybridge.ValueSpan, error] {
		return func(yield func(replaybridge.ValueSpan, error) bool) {
			h.(*History).valueSpans(ctx, Frame(from), Frame(to))(func(s *valueSpan, err error) bool { return yield(s, err) })
		}
	}
}
