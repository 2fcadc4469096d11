package ssh

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/folder"
	"github.com/reel/reel/internal/storage/backend/peer"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/faultfs"
)

const greeting = "reel-store 1 30000 1\n"

// overPipe connects a client to far, whose end is closed when it returns.
func overPipe(t *testing.T, far func(net.Conn)) *client {
	near, other := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer other.Close()
		far(other)
	}()
	l := newLink(context.Background(), near, near, peer.DefaultTimeout, peer.DefaultTimeout)
	c, err := connect(t.Context(), l, "far", func(cause error, _ bool) error {
		_ = near.Close()
		<-done
		return cause
	})
	bt.Must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return newClient(c, backend.Options{})
}

func served(t *testing.T, fsys *faultfs.FS, keep func(context.Context, int64) error) *client {
	b := bt.OpenLive(t, folder.FS(fsys))
	return overPipe(t, func(c net.Conn) { _ = Serve(context.Background(), c, c, b, Services{Keep: keep}) })
}

// inFakeTime runs test with a clock that jumps whenever everything waits.
func inFakeTime(t *testing.T, test func(*testing.T)) {
	t.Setenv(peer.TimeoutVar, "")
	synctest.Test(t, test)
}

func frames(id uint32, m message) []byte {
	out := frame{headFrame, id, m.head()}.encode()
	if len(m.body) > 0 {
		out = append(out, frame{dataFrame, id, m.body}.encode()...)
	}
	return out
}

func claiming(m message, size int64) []byte {
	head := m.head()
	binary.BigEndian.PutUint64(head[25:], uint64(size))
	return frame{headFrame, 1, head}.encode()
}

func TestErrorKindsSurviveTheTrip(t *testing.T) {
	kinds := []error{fs.ErrNotExist, backend.ErrBusy, backend.ErrDiskFull, backend.ErrReadOnly, errors.New("other")}
	c := served(t, faultfs.New(), func(_ context.Context, need int64) error { return fmt.Errorf("a\x1b[2J\nb: %w", kinds[need]) })
	for i, kind := range kinds {
		err := c.Keep(t.Context(), int64(i))
		for _, sentinel := range kinds[:4] {
			if errors.Is(err, sentinel) != errors.Is(kind, sentinel) || err.Error() != "far: a [2J b: "+kind.Error() {
				t.Errorf("%q came back as %q", kind, err)
			}
		}
	}
}

func TestALongKeepIsNotSilence(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		c := served(t, faultfs.New(), func(context.Context, int64) error {
			time.Sleep(time.Hour)
			return nil
		})
		bt.Must(t, c.Keep(t.Context(), 1))
	})
}

type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(time.Second)
	return r.Reader.Read(p[:min(len(p), 500)])
}

func TestASlowPutIsNotSilence(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		b := bt.OpenLive(t, folder.FS(faultfs.New()))
		c := overPipe(t, func(c net.Conn) { _ = Serve(context.Background(), slowReader{c}, c, b, Services{}) })
		bt.Must(t, c.Put(t.Context(), "packs/a", bt.Noise(200_000), 0))
		bt.WantFiles(t, b, "", "[{packs/a 200000}]")

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		bt.Is(t, c.Put(ctx, "packs/b", bt.Noise(1<<20), 0), context.DeadlineExceeded)
		bt.WantFiles(t, c, "", "[{packs/a 200000}]")
		bt.Must(t, c.Close())
		time.Sleep(time.Minute) // for the reader's last nap
	})
}

func TestCancellingReachesTheFarSideAndSparesTheConnection(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		c := served(t, faultfs.New(), func(ctx context.Context, _ int64) error {
			<-ctx.Done()
			return ctx.Err()
		})
		for range 2 * maxRequests {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			bt.Is(t, c.Keep(ctx, 1), context.DeadlineExceeded)
			cancel()
		}
		bt.Must(t, c.Update(t.Context(), bt.Set("m")))
	})
}

func TestASilentServerEndsInAnError(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		c := overPipe(t, func(c net.Conn) {
			_, _ = io.WriteString(c, greeting)
			_, _ = io.Copy(io.Discard, c)
		})
		start := time.Now()
		_, err := c.Load(t.Context())
		bt.Is(t, err, errSilent)
		if took := time.Since(start); took < 30*time.Second || took > 35*time.Second {
			t.Errorf("it gave up after %v", took)
		}
	})
}

func TestASilentClientLosesItsLeases(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		b := bt.OpenLive(t, folder.FS(faultfs.New()))
		near, far := net.Pipe()
		defer near.Close()
		ended := make(chan error)
		go func() { ended <- Serve(t.Context(), far, io.Discard, b, Services{}) }()
		_, _ = near.Write(append([]byte(greeting), frames(1, message{code: opLease, text: "a"})...))
		time.Sleep(25 * time.Second)
		bt.WantLeased(t, b, "a", true)
		bt.Is(t, <-ended, errSilent)
		bt.WantLeased(t, b, "a", false)
	})
}

func TestNoLockIsHeldWhileTheClientEdits(t *testing.T) {
	fsys := faultfs.New()
	c, local := served(t, fsys, nil), bt.Open(t, folder.FS(fsys))
	bt.Must(t, c.Update(t.Context(), func(old []byte) ([]byte, error) {
		bt.Must(t, local.Update(t.Context(), bt.Add("local")))
		return bt.Add("far")(old)
	}))
	bt.WantManifest(t, local, " local far")
}

func TestAGatherIsStreamedAndItsFailureSparesTheConnection(t *testing.T) {
	b, reply := bt.OpenLive(t, folder.FS(faultfs.New())), bt.Noise(3*maxPayload)
	c := overPipe(t, func(c net.Conn) {
		_ = Serve(context.Background(), c, c, b, Services{Gather: func(_ context.Context, request []byte) ([]byte, error) {
			if string(request) != "wants" {
				return nil, errors.New("no")
			}
			return reply, nil
		}})
	})
	bt.Is(t, c.Gather(t.Context(), []byte("nonsense"), io.Discard), errors.ErrUnsupported)
	var got parts
	bt.Must(t, c.Gather(t.Context(), []byte("wants"), &got))
	if len(got) != 3 || strings.Join(got, "") != string(reply) {
		t.Errorf("the reply came in %d parts, or not as it was sent", len(got))
	}
}

type parts []string

func (p *parts) Write(data []byte) (int, error) {
	*p = append(*p, string(data))
	return len(data), nil
}

// The first release greets without an edition, and hangs up on a request 13 with a body.
func TestAFarSideOfTheFirstReleaseIsOnlyReadFrom(t *testing.T) {
	c := overPipe(t, func(c net.Conn) {
		_, _ = io.WriteString(c, "reel-store 1 30000\n")
		heard := make([]byte, len(greeting)+frameHeader+headSize)
		_, _ = io.ReadFull(c, heard)
		var version, timeout int // as that release reads a greeting
		n, _ := fmt.Sscanf(string(heard), "reel-store %d %d", &version, &timeout)
		if n == 2 && version == 1 && code(heard[len(greeting)+frameHeader]) == opLoad {
			_, _ = c.Write(frames(1, message{body: []byte("manifest")}))
			_, _ = io.Copy(io.Discard, c)
		}
	})
	ctx := t.Context()
	bt.Is(t, c.Gather(ctx, []byte("wants"), io.Discard), errors.ErrUnsupported)
	_, leaseErr := c.Lease(ctx, "a")
	for _, err := range []error{leaseErr, c.Put(ctx, "packs/a", nil, 0), c.Update(ctx, bt.Set("m")), c.Remove(ctx, "packs/a"), c.Keep(ctx, 0)} {
		bt.Says(t, err, "upgrade it on far")
	}
	bt.WantManifest(t, c, "manifest")
}

func TestAClientOfTheFirstReleaseGetsNoUpkeep(t *testing.T) {
	b := bt.OpenLive(t, folder.FS(faultfs.New()))
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		_ = Serve(t.Context(), far, far, b, Services{Keep: func(context.Context, int64) error { return errors.New("it ran") }})
	}()
	greeted := make([]byte, len(greeting))
	_, _ = io.WriteString(near, "reel-store 1 30000\n")
	_, _ = io.ReadFull(near, greeted)
	for need, want := range []string{"", "upgrade yours"} {
		_, _ = near.Write(frames(uint32(1+need), message{code: opKeep, a: int64(need)}))
		reply := make([]byte, 500)
		n, err := near.Read(reply)
		bt.Must(t, err)
		if said := string(reply[frameHeader+headSize : n]); !strings.HasSuffix(said, want) || (said == "") != (want == "") {
			t.Errorf("for %d bytes it said %q", need, said)
		}
	}
}

// answering returns a client whose first request is answered with reply.
func answering(t *testing.T, reply []byte) *client {
	return overPipe(t, func(c net.Conn) {
		_, _ = io.WriteString(c, greeting)
		_, _ = io.ReadFull(c, make([]byte, len(greeting)+frameHeader+headSize))
		_, _ = c.Write(reply)
	})
}

func TestALyingServerIsRefused(t *testing.T) {
	listing := func(name string, size int64) []byte {
		return frames(1, message{body: encodeListing([]backend.FileInfo{{Name: name, Size: size}})})
	}
	for want, reply := range map[string][]byte{
		`"../x"`:               listing("../x", 1),
		"impossible size":      listing("packs/a", -1),
		"cut short":            frames(1, message{body: []byte("abc")}),
		"claims 1099511627776": claiming(message{}, 1<<40),
		"claims -1":            claiming(message{}, -1),
		"awaits no answer":     frames(7, message{}),
		"belong to no message": append(claiming(message{}, 1), frame{dataFrame, 1, []byte("ab")}.encode()...),
		"claims 4294967295":    []byte("\x02\x00\x00\x00\x01\xff\xff\xff\xff"),
	} {
		_, err := answering(t, reply).List(t.Context(), "")
		bt.Says(t, err, "broke the protocol", want)
	}
}

func TestALyingClientIsRefused(t *testing.T) {
	b := bt.OpenLive(t, folder.FS(faultfs.New()))
	for want, requests := range map[string][]byte{
		"the limit is 16777216": claiming(message{code: opSwap}, backend.MaxManifest+1),
		"the limit is 0":        claiming(message{code: opLoad}, 1),
		"already open":          bytes.Repeat(claiming(message{code: opPut}, 1), 2),
		"no request 1":          frame{dataFrame, 1, []byte("a")}.encode(),
		"unexpected EOF":        claiming(message{code: opPut}, 1)[:20],
	} {
		bt.Says(t, Serve(t.Context(), strings.NewReader(greeting+string(requests)), io.Discard, b, Services{}), want)
	}
	c := served(t, faultfs.New(), nil)
	for want, q := range map[string]message{
		"not the name of a store's file": {code: opRemove, text: "manifest"},
		"not the name of a lease":        {code: opLease, text: "../a"},
		"cannot read 4194305 bytes":      {code: opRead, text: "packs/a", b: maxRead + 1},
		"no request of kind 99":          {code: 99},
	} {
		_, err := c.ask(t.Context(), q, 0)
		bt.Says(t, err, want)
	}
}

func FuzzServe(f *testing.F) {
	f.Add(slices.Concat(
		frames(1, message{code: opPut, text: "packs/a", body: []byte("abc")}), frames(2, message{code: opLease, text: "a"}),
		frames(3, message{code: opRead, text: "packs/a", b: 2}), frame{kind: cancelFrame, id: 1}.encode()))
	f.Fuzz(func(t *testing.T, requests []byte) {
		b := bt.OpenLive(t, folder.FS(faultfs.New()))
		err := Serve(t.Context(), strings.NewReader(greeting+string(requests)), io.Discard, b, Services{})
		if err != nil && !errors.Is(err, errProtocol) {
			bt.Is(t, err, io.ErrUnexpectedEOF)
		}
		bt.WantLeased(t, b, "a", false)
	})
}

func FuzzReply(f *testing.F) {
	f.Add(frames(1, message{body: encodeListing([]backend.FileInfo{{Name: "packs/a", Size: 1}})}))
	f.Fuzz(func(t *testing.T, reply []byte) {
		files, _ := answering(t, reply).List(t.Context(), "")
		for _, file := range files {
			if file.Size < 0 || slices.Contains(strings.Split(file.Name, "/"), "..") {
				t.Fatalf("%v was let through", file)
			}
		}
	})
}
