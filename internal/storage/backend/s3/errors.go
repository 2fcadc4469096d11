package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/peer"
)

// attempts is how often a request is tried when its failures look passing.
const attempts = 7

// A badAnswer is an answer that no working server gives.
type badAnswer string

func (e badAnswer) Error() string { return string(e) }

// response returns the server's refusal, or the zero value if err is not one.
func response(err error) minio.ErrorResponse {
	r, _ := errors.AsType[minio.ErrorResponse](err)
	return r
}

func unreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// passing reports whether the same request may well succeed in a moment.
func passing(err error) bool {
	if r := response(err); r.StatusCode != 0 {
		switch r.StatusCode {
		case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
			http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return r.Code == "RequestTimeout"
	}
	_, bad := errors.AsType[badAnswer](err)
	_, keyless := errors.AsType[noCredentials](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return err != nil && !bad && !keyless && !untrusted && !unreachable(err) && !errors.Is(err, errSilent)
}

// retry runs a request that is safe to repeat, on the named file.
func (b *bucket) retry(ctx context.Context, name string, request func() error) error {
	for attempt := 0; ; attempt++ {
		err := ctx.Err()
		if err == nil {
			err = request()
		}
		if !passing(err) || attempt == attempts-1 || peer.Pause(ctx, 50*time.Millisecond, attempt) != nil {
			return b.explain(ctx, name, err)
		}
	}
}

// explain turns the failure of a request on the named file into its cause.
func (b *bucket) explain(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	server, r := b.config.endpoint.String(), response(err)
	said := peer.Printable(b.config.redact(err.Error()))
	switch {
	case errors.Is(err, errSilent):
		err = fmt.Errorf("%s: %w for %v ($%s sets how long to wait)", server, errSilent, b.transport.timeout, peer.TimeoutVar)
	case errors.As(err, new(noCredentials)): // it says all
	case unreachable(err):
		err = fmt.Errorf("cannot connect to %s: %w", server, err)
	case r.Code == minio.NoSuchBucket:
		err = fmt.Errorf("there is no bucket %q at %s: create it first", b.name, server)
	case r.Code == minio.NoSuchKey:
		err = fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case r.Code == "InvalidAccessKeyId", r.Code == "SignatureDoesNotMatch", r.Code == "ExpiredToken", r.Code == "InvalidToken":
		err = fmt.Errorf("%s refused the credentials from %s as wrong or expired (%s)", server, b.config.source, r.Code)
	case r.Code == "AuthorizationHeaderMalformed", r.StatusCode == http.StatusMovedPermanently:
		err = fmt.Errorf("the bucket may be in another region, so check $AWS_REGION: %s", said)
	case r.StatusCode == http.StatusInsufficientStorage, r.Code == "QuotaExceeded", r.Code == "XMinioAdminBucketQuotaExceeded":
		err = fmt.Errorf("%w: %s", backend.ErrDiskFull, said)
	case r.StatusCode == http.StatusForbidden, r.StatusCode == http.StatusUnauthorized:
		err = fmt.Errorf("%s denied access with the credentials from %s: %s", server, b.config.source, said)
	case r.StatusCode != 0:
		err = fmt.Errorf("%s: %s answered with status %d: %s", name, server, r.StatusCode, said)
	default:
		err = fmt.Errorf("%s: %s: %s", name, server, said)
	}
	return fmt.Errorf("%s: %w", b.location, err)
}
