package remote

import (
	"context"
	"errors"
	"io"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/ssh"
	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// Serve is the far side of SSH: it offers the store in a folder to one client,
// until that client leaves or goes silent.
func Serve(ctx context.Context, in io.Reader, out io.Writer, folder string) (err error) {
	b, err := backend.Open(ctx, objects.Dir(folder), backend.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	return ssh.Serve(ctx, in, out, b.(backend.Live), ssh.Services{
		Keep: func(ctx context.Context, need int64) error {
			s, err := replay.Open(ctx, objects.Dir(folder), replay.Options{})
			if err != nil {
				return err
			}
			return errors.Join(s.Receive(ctx, need), s.Close())
		},
		Gather: func(ctx context.Context, request []byte) ([]byte, error) {
			s, err := objects.Open(ctx, objects.Dir(folder), objects.Options{})
			if err != nil {
				return nil, err
			}
			defer s.Close()
			return objectbridge.OfStore(s).Gather(ctx, request)
		},
	})
}
