package exchange

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func newStore(tb testing.TB) *replay.Store {
	s, err := replay.Open(tb.Context(), objects.Dir(tb.TempDir()), replay.Options{Create: true})
	check(tb, err)
	tb.Cleanup(func() { s.Close() })
	return s
}

func history(t *testing.T, s *replay.Store, recording string) *replay.History {
	t.Helper()
	h, err := s.History(t.Context(), replay.Name{Recording: recording})
	check(t, err)
	return h
}

func recordings(t *testing.T, s *replay.Store) (names []string) {
	t.Helper()
	listings, err := s.List(t.Context(), "")
	check(t, err)
	for _, l := range listings {
		names = append(names, l.Name)
	}
	return names
}

func state(n int) []byte { return bytes.Repeat([]byte{0, byte(n), 7}, 1000+n) }

func wrapped(t *testing.T, n int, layers ...statefile.Layer) []byte {
	data, err := statefile.Wrapper(layers).Wrap(state(n))
	check(t, err)
	return data
}

// folder makes a folder named "saves".
func folder(t *testing.T, files map[string][]byte) string {
	dir := filepath.Join(t.TempDir(), "saves")
	for name, data := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		check(t, os.WriteFile(path, data, 0o666))
	}
	return dir
}

func contents(t *testing.T, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	check(t, err)
	files := map[string][]byte{}
	for _, e := range entries {
		files[e.Name()], err = os.ReadFile(filepath.Join(dir, e.Name()))
		check(t, err)
	}
	return files
}

func importFolder(ctx context.Context, s *replay.Store, dir string) error {
	source := Survey([]string{dir}, "")[0]
	if source.Err != nil {
		return source.Err
	}
	return ImportStates(ctx, s, source.Sets, StatesOptions{})
}

func exportAll(t *testing.T, h *replay.History, dir string, o FolderOptions) error {
	_, err := ExportStates(t.Context(), h, Span{To: h.Len()}, dir, o)
	return err
}

func TestStatesComeBackUnderTheirNamesInTheirWrappers(t *testing.T) {
	container := statefile.Layer{Kind: statefile.Container, Before: []byte("RPLY\x03\x00\x00\x00abc\x00\x00\x00\x00\x00"), After: []byte("END \x00\x00\x00\x00")}
	files := map[string][]byte{
		"Pokémon.state":      state(0),
		"Pokémon.state1":     wrapped(t, 1, statefile.Layer{Kind: statefile.Gzip, Name: "inner", Time: 1e9}),
		"Pokémon.state2":     wrapped(t, 2, container),
		"Pokémon.state10":    wrapped(t, 3, statefile.Layer{Kind: statefile.Rzip, Version: 1, ChunkSize: 1024}, container),
		"Pokémon.state.auto": wrapped(t, 4, statefile.Layer{Kind: statefile.Rzip, Version: 2, ChunkSize: 1 << 17}),
	}
	if runtime.GOOS == "linux" {
		files["Z\xe9lda.state"] = state(5) // Latin-1
	}
	s, out := newStore(t), t.TempDir()
	check(t, importFolder(t.Context(), s, folder(t, files)))
	h := history(t, s, "saves")
	check(t, exportAll(t, h, out, FolderOptions{}))
	diff := cmp.Diff(files, contents(t, out))
	if diff != "" {
		t.Error(diff)
	}
	for frame, n := range []int{0, 4, 1, 2, 3} {
		got, err := h.State(t.Context(), replay.Frame(frame))
		if err != nil || !bytes.Equal(got, state(n)) {
			t.Errorf("frame %d is not state %d unwrapped (%v)", frame, n, err)
		}
	}
}

func TestPlainNamesTakeNoRoom(t *testing.T) {
	s, out := newStore(t), t.TempDir()
	check(t, importFolder(t.Context(), s, folder(t, map[string][]byte{plainName(60): state(1), plainName(120): state(2), plainName(180): state(3)})))
	h := history(t, s, "saves")
	got := h.Attachments()
	if slices.Contains(got, filesAttachment) {
		t.Errorf("got the attachments %q", got)
	}
	_, err := ExportStates(t.Context(), h, Span{61, 120}, out, FolderOptions{})
	check(t, err)
	diff := cmp.Diff(map[string][]byte{"000000000120.state": state(2)}, contents(t, out))
	if diff != "" {
		t.Error(diff)
	}
}

func TestOneDamagedStateImportsNoFolder(t *testing.T) {
	cut := wrapped(t, 2, statefile.Layer{Kind: statefile.Gzip})
	s := newStore(t)
	err := importFolder(t.Context(), s, folder(t, map[string][]byte{"a/1.state": state(1), "b/2.state": cut[:len(cut)-9]}))
	wantError(t, err, "2.state", "cut off")
	if len(recordings(t, s)) != 0 {
		t.Error("a recording was left")
	}
}

func TestNamesFromAStoreStayInTheFolder(t *testing.T) {
	s := newStore(t)
	for i, name := range []string{"../x", "/x", "a/x", "..", ".", ""} {
		recording := fmt.Sprint("r", i)
		check(t, s.Import(t.Context(), replay.States{
			Recording: recording, Frames: []replay.Frame{0},
			Load: func(dst []byte, _ int) ([]byte, error) { return append(dst, 1), nil },
			Attachments: func() map[string][]byte {
				data, _ := json.Marshal([]stateFile{{Name: name}})
				return map[string][]byte{filesAttachment: data}
			},
		}))
		parent := t.TempDir()
		err := exportAll(t, history(t, s, recording), filepath.Join(parent, "out"), FolderOptions{})
		if !errors.Is(err, replay.ErrBadName) || len(contents(t, parent)) != 0 {
			t.Errorf("%q: got %v, want a refusal and no file", name, err)
		}
	}
}

func TestExportKeepsOtherStatesUnlessTold(t *testing.T) {
	files := map[string][]byte{"a.state": state(1), "b.state": state(2)}
	s := newStore(t)
	check(t, importFolder(t.Context(), s, folder(t, files)))
	h, theirs := history(t, s, "saves"), map[string][]byte{"b.state": state(9)}
	out := folder(t, theirs)
	wantError(t, exportAll(t, h, out, FolderOptions{}), "b.state", "--overwrite")
	diff := cmp.Diff(theirs, contents(t, out))
	if diff != "" {
		t.Error(diff)
	}
	check(t, exportAll(t, h, out, FolderOptions{Overwrite: true}))
	check(t, exportAll(t, h, out, FolderOptions{})) // equal files are not in the way
	diff = cmp.Diff(files, contents(t, out))
	if diff != "" {
		t.Error(diff)
	}
}

func TestInterruptedExportLeavesNothing(t *testing.T) {
	s, parent := newStore(t), t.TempDir()
	check(t, importFolder(t.Context(), s, folder(t, map[string][]byte{"a.state": state(1), "b.state": state(2)})))
	ctx, cancel := context.WithCancel(t.Context())
	_, err := ExportStates(ctx, history(t, s, "saves"), Span{To: 1}, filepath.Join(parent, "out"), FolderOptions{Progress: func(_, _ int64) { cancel() }})
	if !errors.Is(err, context.Canceled) || len(contents(t, parent)) != 0 {
		t.Errorf("got %v, want an interruption and no folder", err)
	}
}

func BenchmarkImportStates(b *testing.B) {
	root := os.Getenv("REEL_BENCH_CORPORA")
	if root == "" {
		b.Skip("set $REEL_BENCH_CORPORA to a folder of folders of states")
	}
	corpora, err := os.ReadDir(root)
	check(b, err)
	for _, corpus := range corpora {
		b.Run(corpus.Name(), func(b *testing.B) {
			for b.Loop() {
				s := newStore(b)
				check(b, importFolder(b.Context(), s, filepath.Join(root, corpus.Name())))
				usage, err := s.Usage(b.Context())
				check(b, err)
				b.ReportMetric(float64(usage.Bytes-usage.Reserve), "store-bytes")
			}
		})
	}
}
