package fault_test

import (
	"strings"
	"testing"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay"
)

func TestVerifyIsAdvisedOnlyForWhatItRebuilds(t *testing.T) {
	for what, want := range map[string]string{
		"a keyframe": "verify --repair", "the table of a keyframe": "verify --repair",
		"a bot's save": "pull REMOTE --repair", "earlier metadata": "pull REMOTE --repair",
	} {
		p := replay.Problem{Branch: replay.Name{Recording: "run", Branch: "root"}, What: what, From: 30, To: 30, Err: replay.ErrCorrupt}
		if got := fault.WayOutOfAll("", []replay.Problem{p}); !strings.Contains(got, want) {
			t.Errorf("for %s the advice is %q", what, got)
		}
	}
}
