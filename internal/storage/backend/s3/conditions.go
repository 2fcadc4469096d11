package s3

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
)

const errNoConditions = badAnswer("the server does not honour conditional writes (If-Match and If-None-Match), without which writers would undo each other's work")

// An etagForm is how a server wants an ETag in If-Match.
type etagForm int

const (
	quoted etagForm = iota // as HTTP has it
	bare                   // Ceph's gateway takes the quotes for part of the ETag
)

// ifMatch returns the condition that an object has an ETag.
func (f etagForm) ifMatch(etag string) (o minio.PutObjectOptions) {
	o.SetMatchETag(etag)
	if f == bare {
		// minio-go has no way to leave the quotes off, but Header shares its values with o.
		o.Header()["If-Match"][0] = etag
	}
	return o
}

func ifAbsent() (o minio.PutObjectOptions) {
	o.SetMatchETagExcept("*")
	return o
}

func conditionFailed(err error) bool {
	r := response(err)
	return r.StatusCode == http.StatusPreconditionFailed || r.StatusCode == http.StatusConflict || r.Code == minio.NoSuchKey
}

// probe tries conditions on an object of its own, and returns the form in which the server
// takes the right ETag and refuses a wrong one. With creating, it also requires that the server
// keeps a second writer from making the same object.
func (b *bucket) probe(ctx context.Context, creating bool) (form etagForm, err error) {
	// It is not among the packs, where it would pass for the remains of a store.
	name := "probe-" + strings.ToLower(rand.Text())
	defer func() {
		// One that is left behind does no harm.
		_ = b.core.RemoveObject(context.WithoutCancel(ctx), b.name, b.prefix+name, minio.RemoveObjectOptions{})
	}()
	if _, err := b.takes(ctx, name, minio.PutObjectOptions{}); err != nil {
		return 0, err
	}
	_, etag, err := b.load(ctx, name)
	if err != nil {
		return 0, err
	}
	unfit := b.explain(ctx, manifestKey, errNoConditions)
	if creating {
		if taken, err := b.takes(ctx, name, ifAbsent()); taken || err != nil {
			return 0, cmp.Or(err, unfit)
		}
	}
	for _, form := range []etagForm{quoted, bare} {
		if taken, err := b.takes(ctx, name, form.ifMatch(strings.Repeat("0", 32))); taken || err != nil {
			return 0, cmp.Or(err, unfit)
		}
		if taken, err := b.takes(ctx, name, form.ifMatch(etag)); taken || err != nil {
			return form, err
		}
	}
	return 0, unfit
}

// takes reports whether the server writes an empty object on a condition. Each such
// request is retried alone, since MinIO hangs up after every refusal.
func (b *bucket) takes(ctx context.Context, name string, condition minio.PutObjectOptions) (taken bool, err error) {
	err = b.retry(ctx, manifestKey, func() error {
		err := b.upload(ctx, name, nil, condition)
		taken = err == nil
		switch {
		case conditionFailed(err):
			return nil
		case response(err).StatusCode == http.StatusNotImplemented:
			return errNoConditions
		}
		return err
	})
	return taken, err
}
