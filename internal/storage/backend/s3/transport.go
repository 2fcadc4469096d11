package s3

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

// maxDocument bounds a response that is not an object.
const maxDocument = 16 << 20

var errSilent = errors.New("the server went silent")

// A transport ends a request on which no byte has moved for a while. A slow
// request that keeps moving may take as long as it likes.
type transport struct {
	*http.Transport
	timeout time.Duration
}

func newTransport(c config, timeout time.Duration) (*transport, error) {
	t := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: 64, // as many as a reader keeps in flight
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true, // it would alter ranges and ETags
	}
	if c.caBundle != "" {
		roots := x509.NewCertPool()
		pem, err := os.ReadFile(c.caBundle)
		if err != nil || !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("cannot read certificates from the CA bundle %s", c.caBundle)
		}
		t.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &transport{t, timeout}, nil
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	timer := time.AfterFunc(t.timeout, func() { cancel(errSilent) })
	end := func() {
		timer.Stop()
		cancel(nil)
	}
	watch := func(body io.ReadCloser) io.Reader {
		return readerFunc(func(p []byte) (int, error) {
			n, err := body.Read(p)
			if n > 0 {
				timer.Reset(t.timeout)
			}
			return n, whyEnded(ctx, err)
		})
	}
	req = req.Clone(ctx)
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = body{watch(req.Body), req.Body.Close}
	}
	resp, err := t.Transport.RoundTrip(req)
	if err != nil {
		err = whyEnded(ctx, err)
		end()
		return nil, err
	}
	timer.Reset(t.timeout)
	inner := resp.Body
	r := watch(inner)
	if req.Method != http.MethodGet || req.URL.RawQuery != "" {
		r = io.LimitReader(r, maxDocument)
	}
	resp.Body = body{r, func() error {
		defer end()
		return inner.Close()
	}}
	return resp, nil
}

func whyEnded(ctx context.Context, err error) error {
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	return err
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type body struct {
	io.Reader
	close func() error
}

func (b body) Close() error { return b.close() }
