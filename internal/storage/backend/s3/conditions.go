package s3

import (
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
	err = b.retry(ctx, manifestKey, func() (err error) {
		form, err = b.tryConditions(ctx, name, creating)
		if response(err).StatusCode == http.StatusNotImplemented {
			return errNoConditions
		}
		return err
	})
	return form, err
}

func (b *bucket) tryConditions(ctx context.Context, name string, creating bool) (etagForm, error) {
	content := []byte("reel tests conditional writes with this, and it may be deleted\n")
	if err := b.upload(ctx, name, content, minio.PutObjectOptions{}); err != nil {
		return 0, err
	}
	_, etag, err := b.download(ctx, name)
	if err != nil {
		return 0, err
	}
	mustRefuse := func(condition minio.PutObjectOptions) error {
		err := b.upload(ctx, name, content, condition)
		if err == nil {
			return errNoConditions
		} else if conditionFailed(err) {
			return nil
		}
		return err
	}
	if creating {
		if err := mustRefuse(ifAbsent()); err != nil {
			return 0, err
		}
	}
	for _, form := range []etagForm{quoted, bare} {
		if err := mustRefuse(form.ifMatch(strings.Repeat("0", 32))); err != nil {
			return 0, err
		}
		if err := b.upload(ctx, name, content, form.ifMatch(etag)); !conditionFailed(err) {
			return form, err
		}
	}
	return 0, errNoConditions
}
