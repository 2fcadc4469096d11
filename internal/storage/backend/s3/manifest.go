package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/peer"
)

const (
	manifestKey = backend.Manifest

	// An Update gives up after this many lost races, or this many failures of
	// the server, or this many silences, or this many refusals without a rival, in a row.
	maxRaces    = 200
	maxFailures = 12
	maxSilences = 3
	maxRefusals = 6
)

func (b *bucket) Load(ctx context.Context) ([]byte, error) {
	data, _, err := b.load(ctx, manifestKey)
	return data, err
}

// load reads an object that is no larger than a manifest may be.
func (b *bucket) load(ctx context.Context, name string) (data []byte, etag string, err error) {
	err = b.retry(ctx, name, func() error {
		body, info, _, err := b.core.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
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
	failures, silences, tried := 0, 0, ""
	var refused refusals
	for race := range maxRaces {
		old, etag, err := b.load(ctx, manifestKey)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if etag != tried {
			failures, tried = 0, etag // a server that hangs up may have been refusing a lost race
		}
		if err := b.heed(ctx, &refused, etag); err != nil {
			return err
		}
		next, err := edit(old)
		if err != nil || next == nil {
			return err
		}
		if err := backend.CheckManifest(next); err != nil {
			return err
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
			if response(err).StatusCode == http.StatusPreconditionFailed {
				refused.etag = etag
			}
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

// refusals count the swaps that the server refused although nobody else had made one.
type refusals struct {
	etag  string // of the last swap, if that was refused
	count int
}

// heed looks into a refused swap if the manifest still has the ETag that it gave. The
// server may want ETags in another form, and if not, more tries will not help.
func (b *bucket) heed(ctx context.Context, refused *refusals, etag string) (err error) {
	if etag == "" || etag != refused.etag {
		*refused = refusals{}
		return nil
	}
	*refused = refusals{count: refused.count + 1}
	switch refused.count {
	case 1:
		b.etagForm, err = b.probe(ctx, false)
	case maxRefusals:
		err = b.explain(ctx, manifestKey, errNoConditions)
	}
	return err
}

// unchanged returns the condition that the manifest is as it was when read. It keeps
// a store from being made on a server where one writer's commit would undo another's.
func (b *bucket) unchanged(ctx context.Context, existed bool, etag string) (o minio.PutObjectOptions, err error) {
	switch {
	case !existed:
		b.etagForm, err = b.probe(ctx, true)
		return ifAbsent(), err
	case etag == "" || etag == "*":
		return o, b.explain(ctx, manifestKey, badAnswer("it came with no ETag, so it cannot be replaced safely"))
	}
	return b.etagForm.ifMatch(etag), nil
}
