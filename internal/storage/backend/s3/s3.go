// Package s3 keeps a store under a prefix of an S3 bucket. The server must
// honour If-Match and If-None-Match on PUT, atomically.
//
// Credentials come from $AWS_ACCESS_KEY_ID, $AWS_SECRET_ACCESS_KEY and
// $AWS_SESSION_TOKEN, or else from the keys or the credential_process of $AWS_PROFILE
// in the AWS credentials or config file. The endpoint comes from $AWS_ENDPOINT_URL_S3,
// $AWS_ENDPOINT_URL or the profile, and is Amazon's otherwise. No metadata or
// sign-on service is ever contacted.
package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/peer"
)

// maxFiles bounds a listing.
const maxFiles = 1 << 20

// At returns the location of the store under prefix, which may be empty.
func At(bucketName, prefix string) (backend.Location, error) {
	if err := s3utils.CheckValidBucketName(bucketName); err != nil {
		return backend.Location{}, fmt.Errorf("%q is not a bucket's name: %w", bucketName, err)
	}
	location := "s3://" + bucketName
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		if !fs.ValidPath(prefix) || prefix == "." || strings.ContainsFunc(prefix, unicode.IsControl) {
			return backend.Location{}, fmt.Errorf("the prefix %q has an empty part, a part that is only dots, or a control character", prefix)
		}
		location += "/" + prefix
		prefix += "/"
	}
	return backend.At(location, func(context.Context, backend.Options) (backend.Backend, error) {
		b := &bucket{location: location, name: bucketName, prefix: prefix, updating: make(chan struct{}, 1)}
		if err := b.configure(); err != nil {
			return nil, fmt.Errorf("%s: %w", location, err)
		}
		return b, nil
	}), nil
}

type bucket struct {
	location, name, prefix string

	config    config
	transport *transport
	core      *minio.Core
	exists    atomic.Bool
	updating  chan struct{} // so that a client does not race with itself
	etagForm  etagForm      // guarded by updating
}

func (b *bucket) configure() error {
	timeout, err := peer.Timeout()
	if err != nil {
		return err
	}
	if b.config, err = readConfig(); err != nil {
		return err
	}
	if b.transport, err = newTransport(b.config, timeout); err != nil {
		return err
	}
	b.core, err = minio.NewCore(b.config.endpoint.Host, &minio.Options{
		Creds:      credentials.New(b.config.keyring),
		Secure:     b.config.endpoint.Scheme == "https",
		Region:     b.config.region,
		Transport:  b.transport,
		MaxRetries: 1, // a conditional PUT must not be repeated blindly
	})
	return err
}

func (b *bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

// checkBucket comes before any write, since some servers create a missing bucket.
func (b *bucket) checkBucket(ctx context.Context) error {
	if b.exists.Load() {
		return nil
	}
	err := b.retry(ctx, "the bucket", func() error {
		exists, err := b.core.BucketExists(ctx, b.name)
		if status := response(err).StatusCode; status/100 == 4 && !passing(err) {
			// The keys may be good for the prefix only. If they are wrong, the
			// next request says so, with the reason that a HEAD cannot carry.
			return nil
		}
		if err == nil && !exists {
			return minio.ErrorResponse{StatusCode: http.StatusNotFound, Code: minio.NoSuchBucket}
		}
		return err
	})
	b.exists.Store(err == nil)
	return err
}

// upload is always a single PUT: minio-go drops conditions from multipart ones.
func (b *bucket) upload(ctx context.Context, name string, data []byte, o minio.PutObjectOptions) error {
	weak, strong := md5.Sum(data), sha256.Sum256(data)
	o.DisableContentSha256 = true // sign the sum given here, not a stream of chunks
	_, err := b.core.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)),
		base64.StdEncoding.EncodeToString(weak[:]), hex.EncodeToString(strong[:]), o)
	return err
}

// Put checks limit against a listing, so writers that race may pass it together.
func (b *bucket) Put(ctx context.Context, name string, data []byte, limit int64) error {
	if err := backend.CheckName(name); err != nil {
		return err
	}
	if err := b.checkBucket(ctx); err != nil {
		return err
	}
	if limit > 0 {
		files, err := b.List(ctx, "")
		if err != nil {
			return err
		}
		if used, need := backend.TotalSize(files), int64(len(data)); need > limit-used {
			return &backend.LimitError{Used: used, Need: need, Limit: limit}
		}
	}
	return b.retry(ctx, name, func() error { return b.upload(ctx, name, data, minio.PutObjectOptions{}) })
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	if err := backend.CheckName(name); err != nil {
		return err
	}
	err := b.retry(ctx, name, func() error {
		return b.core.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (b *bucket) List(ctx context.Context, prefix string) (files []backend.FileInfo, err error) {
	err = b.retry(ctx, "the list of files", func() error {
		files = nil
		seen := 0
		for object := range b.core.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
			if object.Err != nil {
				return object.Err
			}
			seen++
			if seen > maxFiles {
				return badAnswer(fmt.Sprintf("there are over %d objects under the prefix", maxFiles))
			}
			name, ok := strings.CutPrefix(object.Key, b.prefix)
			if !ok || len(object.Key) > 1024 {
				return badAnswer(fmt.Sprintf("it listed the name %q, which is outside what was asked for", object.Key))
			}
			if !strings.HasSuffix(object.Key, "/") { // some tools mark folders so
				files = append(files, backend.FileInfo{Name: name, Size: object.Size})
			}
		}
		if err := peer.CheckListing(files, prefix); err != nil {
			return badAnswer(err.Error())
		}
		return ctx.Err() // the iterator just stops when ctx ends
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}

func (b *bucket) Open(ctx context.Context, name string) (backend.File, error) {
	if err := backend.CheckName(name); err != nil {
		return nil, err
	}
	return &file{ctx, b, name}, nil
}

// A file makes one ranged GET for each read.
type file struct {
	ctx    context.Context
	bucket *bucket
	name   string
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 || offset > math.MaxInt64-int64(len(p)) {
		return 0, fmt.Errorf("cannot read %s from offset %d", f.name, offset)
	}
	if len(p) == 0 {
		return 0, nil
	}
	err = f.bucket.retry(f.ctx, f.name, func() error {
		n, err = f.read(p, offset)
		return err
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) read(p []byte, offset int64) (int, error) {
	var o minio.GetObjectOptions
	if err := o.SetRange(offset, offset+int64(len(p))-1); err != nil {
		return 0, err
	}
	body, info, header, err := f.bucket.core.GetObject(f.ctx, f.bucket.name, f.bucket.prefix+f.name, o)
	if response(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer body.Close()
	first, last := int64(0), info.Size-1
	if span := header.Get("Content-Range"); span != "" {
		if _, err := fmt.Sscanf(span, "bytes %d-%d/", &first, &last); err != nil {
			first = -1
		}
	} else if info.Size >= 0 && info.Size <= offset {
		return 0, nil // some servers send the whole file for a range past its end
	}
	if first != offset || last < first {
		return 0, badAnswer(fmt.Sprintf("it did not send the range of bytes from %d that was asked for", offset))
	}
	return io.ReadFull(body, p[:min(int64(len(p))-1, last-first)+1])
}

func (f *file) Close() error { return nil }
