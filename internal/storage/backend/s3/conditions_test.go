package s3

import (
	"context"
	"crypto/md5"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	bt "github.com/reel/reel/internal/testkit/backendtest"
)

// A habit is how a server answers the conditions of a PUT. Etag is that of the object, if there is one.
type habit func(ifMatch, ifNoneMatch, etag string) (status int)

func byTheBook(ifMatch, ifNoneMatch, etag string) int {
	switch {
	case ifMatch != "" && etag == "":
		return http.StatusNotFound
	case ifMatch != "" && ifMatch != `"`+etag+`"`, ifNoneMatch == "*" && etag != "":
		return http.StatusPreconditionFailed
	}
	return http.StatusOK
}

// likeOldMinIO ignores the conditions if there is no such object.
func likeOldMinIO(ifMatch, ifNoneMatch, etag string) int {
	if etag == "" {
		return http.StatusOK
	}
	return byTheBook(ifMatch, ifNoneMatch, etag)
}

// likeCeph takes the quotes for part of the ETag.
func likeCeph(ifMatch, ifNoneMatch, etag string) int {
	if ifMatch != "" {
		ifMatch = `"` + ifMatch + `"`
	}
	return byTheBook(ifMatch, ifNoneMatch, etag)
}

// A quirkyBucket keeps objects in memory, and has a habit.
type quirkyBucket struct {
	mu      sync.Mutex
	habit   habit
	hangsUp bool // on the request after a refusal, as MinIO does
	refused bool
	objects map[string][]byte
	written []string // the key of each PUT
}

func serveQuirks(t *testing.T, h habit) *quirkyBucket {
	q := &quirkyBucket{habit: h, objects: map[string][]byte{}}
	serve(t, q.ServeHTTP)
	return q
}

func (q *quirkyBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.hangsUp && q.refused {
		q.refused = false
		panic(http.ErrAbortHandler)
	}
	key, etag := strings.TrimPrefix(r.URL.Path, "/bucket/"), ""
	data, exists := q.objects[key]
	if exists {
		etag = fmt.Sprintf("%x", md5.Sum(data))
	}
	switch {
	case key == "":
	case r.Method == http.MethodDelete:
		delete(q.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut:
		q.written = append(q.written, key)
		status := q.habit(r.Header.Get("If-Match"), r.Header.Get("If-None-Match"), etag)
		q.refused = status != http.StatusOK
		if status == http.StatusOK {
			q.objects[key] = body
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(body)))
		}
		w.WriteHeader(status)
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	default:
		startObject(w, len(data))
		w.Header().Set("ETag", `"`+etag+`"`)
		_, _ = w.Write(data)
	}
}

func (q *quirkyBucket) holds(t *testing.T, want ...string) {
	t.Helper()
	q.mu.Lock()
	defer q.mu.Unlock()
	if got := slices.Sorted(maps.Keys(q.objects)); !slices.Equal(got, want) {
		t.Errorf("the bucket holds %q", got)
	}
	// Before the manifest, a file among the packs would pass for the remains of a store.
	if slices.ContainsFunc(q.written, func(key string) bool { return strings.HasPrefix(key, backend.Packs) }) {
		t.Errorf("it was sent %q", q.written)
	}
}

// soon ends a test that would otherwise try again for minutes.
func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestRacingWritersLoseNothingOnServersWithQuirks(t *testing.T) {
	for name, h := range map[string]habit{"by the book": byTheBook, "old MinIO": likeOldMinIO, "Ceph": likeCeph} {
		t.Run(name, func(t *testing.T) {
			q, ctx, l := serveQuirks(t, h), soon(t), at(t, "bucket", "")
			q.hangsUp = name == "old MinIO"
			bt.Must(t, bt.Open(t, l).Update(ctx, bt.Set("m")))
			var writers sync.WaitGroup
			for i := range 4 {
				b := bt.Open(t, l) // which did not make the store, and knows nothing of the server
				writers.Go(func() {
					if err := b.Update(ctx, bt.Add(fmt.Sprint("w", i))); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			data, err := bt.Open(t, l).Load(ctx)
			if words := strings.Fields(string(data)); err != nil || fmt.Sprint(slices.Sorted(slices.Values(words))) != "[m w0 w1 w2 w3]" {
				t.Errorf("the manifest is %q (%v)", data, err)
			}
			q.holds(t, "manifest")
		})
	}
}

func TestAServerWhoseConditionsDoNotWorkIsRefusedAtOnce(t *testing.T) {
	for name, h := range map[string]habit{
		"ignores If-Match":      func(_, none, etag string) int { return byTheBook("", none, etag) },
		"ignores If-None-Match": func(match, _, etag string) int { return byTheBook(match, "", etag) },
		"lacks them": func(match, none, _ string) int {
			return map[bool]int{true: http.StatusOK, false: http.StatusNotImplemented}[match+none == ""]
		},
		"refuses every ETag": func(match, none, etag string) int { return byTheBook(strings.Repeat("x", len(match)), none, etag) },
		"refuses quotes, and ignores the rest": func(match, none, etag string) int {
			return byTheBook(strings.Repeat("x", strings.Count(match, `"`)), none, etag)
		},
	} {
		t.Run(name, func(t *testing.T) {
			q := serveQuirks(t, h)
			bt.Says(t, bt.Open(t, at(t, "bucket", "")).Update(soon(t), bt.Set("m")), "conditional writes")
			q.holds(t)
			if strings.HasPrefix(name, "refuses") {
				q.objects["manifest"] = []byte("made by an earlier version")
				bt.Says(t, bt.Open(t, at(t, "bucket", "")).Update(soon(t), bt.Set("m")), "conditional writes")
			}
		})
	}
}
