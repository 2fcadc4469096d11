package replay

import (
	"cmp"
	"context"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

func (s storeBridge) RecordingNames(ctx context.Context, prefix string) (names []string, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) error {
		names = nil
		var first error // which has the read made again if the store has changed
		for ref, err := range refs.ListPastDamage(ctx, s.objects, root, prefix) {
			if unlessDamage(err) != nil {
				return err
			}
			first = cmp.Or(first, err)
			name, ok := strings.CutSuffix(ref.Name, "/")
			if ok && !strings.HasPrefix(name, ".") {
				names = append(names, name)
			}
		}
		return first
	})
	return names, unlessDamage(err)
}
