package replay

import (
	"testing"
	"testing/synctest"

	"github.com/reel/reel/objects"
)

func TestOnlyAWaitForAnotherProcessIsWarnedOf(t *testing.T) {
	for _, ours := range []bool{true, false} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			ctx, warnings := t.Context(), 0
			s, err := Open(ctx, objects.Dir(dir), Options{Create: true, Warn: func(string) { warnings++ }})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			// All that shows of another process is its lock.
			take := func() (func(), bool, error) { return s.capPolicy.tryLease(ctx, collectorLease) }
			if ours {
				take = func() (func(), bool, error) { return s.capPolicy.tryCollectorLease(ctx) }
			}
			release, got, err := take()
			if !got {
				t.Fatalf("the lease is not free: %v", err)
			}
			defer release()
			leave, got, err := s.capPolicy.awaitCollectorLease(ctx, func() bool { return false })
			leave()
			if got || err != nil || (warnings == 0) != ours {
				t.Errorf("where ours is %v, the wait gave %v, %v and %d warnings", ours, got, err, warnings)
			}
		})
	}
}
