package s3

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/testserver"
)

func at(t *testing.T, bucket, prefix string) backend.Location {
	l, err := At(bucket, prefix)
	bt.Must(t, err)
	return l
}

// serve leads clients to handler until the test ends.
func serve(t *testing.T, handler http.HandlerFunc) {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	testserver.S3Env(s.URL).Set(t)
}

func TestSeaweedFS(t *testing.T) {
	s := testserver.S3(t)
	s.Env.Set(t)
	stores := 0
	fresh := func(t *testing.T) backend.Location {
		stores++
		return at(t, s.Bucket, fmt.Sprint("some stores/", stores))
	}
	target, err := url.Parse(s.Endpoint)
	bt.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)

	bt.Run(t, fresh)

	t.Run("a prefix is not its neighbour's", func(t *testing.T) {
		bt.Must(t, bt.Open(t, at(t, s.Bucket, "ab")).Update(t.Context(), bt.Set("m")))
		bt.WantFiles(t, bt.Open(t, at(t, s.Bucket, "a")), "", "[]")
	})

	t.Run("a missing bucket is named and not made", func(t *testing.T) {
		b := bt.Open(t, at(t, "absent", "a"))
		putErr, updateErr := b.Put(t.Context(), "packs/a", nil, 0), b.Update(t.Context(), bt.Set("m"))
		_, loadErr := b.Load(t.Context())
		_, listErr := b.List(t.Context(), "")
		for _, err := range []error{putErr, updateErr, loadErr, listErr} {
			bt.Says(t, err, `no bucket "absent"`)
		}
	})

	for _, variable := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		t.Run("a wrong "+variable, func(t *testing.T) {
			t.Setenv(variable, "mistyped")
			b := bt.Open(t, fresh(t))
			_, loadErr := b.Load(t.Context())
			for _, err := range []error{loadErr, b.Update(t.Context(), bt.Set("m")), b.Put(t.Context(), "packs/a", nil, 0)} {
				bt.Says(t, err, "refused the credentials from $AWS_ACCESS_KEY_ID")
			}
		})
	}

	t.Run("a swap whose answer is lost is applied once", func(t *testing.T) {
		var puts atomic.Int32
		serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/manifest") && puts.Add(1) == 1 {
				proxy.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			proxy.ServeHTTP(w, r)
		})
		b := bt.Open(t, fresh(t))
		bt.Must(t, b.Update(t.Context(), bt.Add("once")))
		bt.WantManifest(t, b, " once")
		if puts.Load() != 1 {
			t.Errorf("the manifest was sent %d times", puts.Load())
		}
	})

	t.Run("passing failures are retried", func(t *testing.T) {
		var requests atomic.Int32
		serve(t, func(w http.ResponseWriter, r *http.Request) {
			if n := requests.Add(1); n%2 == 1 && n < 10 || n == 12 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			proxy.ServeHTTP(w, r)
		})
		b := bt.Open(t, fresh(t))
		bt.Must(t, b.Put(t.Context(), "packs/a", []byte("abc"), 100))
		bt.Must(t, b.Update(t.Context(), bt.Set("m")))
		bt.WantFiles(t, b, "", "[{manifest 1} {packs/a 3}]")
	})

	t.Run("no store is made where conditions are ignored", func(t *testing.T) {
		l := fresh(t)
		direct := bt.Open(t, l)
		serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("If-Match") == "" { // the rest are answered with a plain yes
				proxy.ServeHTTP(w, r)
			}
		})
		bt.Says(t, bt.Open(t, l).Update(t.Context(), bt.Set("m")), "conditional writes")
		_, err := direct.Load(t.Context())
		bt.Is(t, err, fs.ErrNotExist)
	})
}
