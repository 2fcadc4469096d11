package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/peer"
)

const (
	manifestKey = "manifest"

	// An Update gives up after this many lost races, or this many failures of
	// the server, or this many silences, in a row.
	maxRaces    = 200
	maxFailures = 12
	maxSilences = 3
)

func (b *bucket) Load(ctx context.Context) ([]byte, error) {
	data, _, err := b.load(ctx)
	return data, err
}

func (b *bucket) load(ctx context.Context) (data []byte, etag string, err error) {
	err = b.retry(ctx, manifestKey, func() error {
		body, info, _, err := b.core.GetObject(ctx, b.name, b.prefix+manifestKey, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		if info.Size <= backend.MaxManifest {
			data, err = io.ReadAll(io.LimitReader(body, backend.MaxManifest+1))
		}
		if max(info.Size, int64(len(data))) > backend.MaxManifest {
			return badAnswer(fmt.Sprintf("it is over the limit of %d bytes", backend.MaxManifest))
		}
		etag = info.ETag
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return data, etag, nil
}

func (b *bucket) Update(ctx context.Context, edit func(old []byte) ([]byte, error)) error {
	select {
	case b.updating <- struct{}{}:
		defer func() { <-b.updating }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := b.checkBucket(ctx); err != nil {
		return err
	}
	failures, silences := 0, 0
	for race := range maxRaces {
		old, etag, err := b.load(ctx)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		next, err := edit(old)
		if err != nil || next == nil {
			return err
		}
		if len(next) > backend.MaxManifest {
			return fmt.Errorf("a manifest of %d bytes is over the limit of %d", len(next), backend.MaxManifest)
		}
		condition, err := b.unchanged(ctx, old != nil, etag)
		if err != nil {
			return err
		}
		// Whatever is not a plain yes or no sends us back to read what is there.
		err = b.upload(ctx, manifestKey, next, condition)
		switch {
		case conditionFailed(err):
			failures, silences = 0, 0
		case errors.Is(err, errSilent) && silences < maxSilences-1:
			silences++
		case passing(err) && failures < maxFailures-1:
			failures++
		default:
			return b.explain(ctx, manifestKey, err)
		}
		if err := peer.Pause(ctx, 40*time.Millisecond, race); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: other writers changed the store first, %d times in a row", b.location, maxRaces)
}

// unchanged returns the condition that the manifest is as it was when read.
func (b *bucket) unchanged(ctx context.Context, existed bool, etag string) (o minio.PutObjectOptions, err error) {
	switch {
	case !existed:
		o.SetMatchETagExcept("*")
		err = b.checkConditions(ctx)
	case etag == "" || etag == "*":
		err = b.explain(ctx, manifestKey, badAnswer("it came with no ETag, so it cannot be replaced safely"))
	default:
		o.SetMatchETag(etag)
	}
	return o, err
}

func conditionFailed(err error) bool {
	r := response(err)
	return r.StatusCode == http.StatusPreconditionFailed || r.StatusCode == http.StatusConflict || r.Code == minio.NoSuchKey
}

// checkConditions keeps a store from being made on a server that ignores
// conditions, where one writer's commit would silently undo another's.
func (b *bucket) checkConditions(ctx context.Context) error {
	name := backend.Packs + "probe-" + strings.ToLower(rand.Text())
	var never minio.PutObjectOptions
	never.SetMatchETag(strings.Repeat("0", 32))
	return b.retry(ctx, manifestKey, func() error {
		err := b.upload(ctx, name, []byte{0}, never)
		switch {
		case conditionFailed(err):
			return nil
		case err == nil:
			_ = b.Remove(ctx, name) // the refusal matters more
		case response(err).StatusCode != http.StatusNotImplemented:
			return err
		}
		return badAnswer("the server does not honour conditional writes (If-Match), without which writers would undo each other's work")
	})
}
