package statefile

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func gzipOf(data []byte) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	z.Name = "Level1"
	_, _ = z.Write(data)
	z.Close()
	return b.Bytes()
}

func rzipOf(version byte, data []byte) []byte {
	out := le.AppendUint64(le.AppendUint32([]byte{'#', 'R', 'Z', 'I', 'P', 'v', version, '#'}, 400), uint64(len(data)))
	for chunk := range slices.Chunk(data, 400) {
		var b bytes.Buffer
		if version == 1 {
			z := zlib.NewWriter(&b)
			_, _ = z.Write(chunk)
			z.Close()
		} else {
			z, _ := zstd.NewWriter(&b)
			_, _ = z.Write(chunk)
			z.Close()
		}
		out = append(le.AppendUint32(out, uint32(b.Len())), b.Bytes()...)
	}
	return out
}

func containerOf(state []byte) []byte {
	out := le.AppendUint32([]byte("RASTATE\x01RPLY\x03\x00\x00\x00abc\x00\x00\x00\x00\x00MEM "), uint32(len(state)))
	for out = append(out, state...); len(out)%8 != 0; {
		out = append(out, 0)
	}
	return append(out, "ACHV\x08\x00\x00\x0012345678END \x00\x00\x00\x00"...)
}

var state = []byte(strings.Repeat("\x00\x01a state\xff", 100) + "odd")

func samples() map[string][]byte {
	return map[string][]byte{
		"":                  state,
		"gzip":              gzipOf(state),
		"gzip gzip":         gzipOf(slices.Concat(gzipOf(state[:9]), gzipOf(state[9:]))),
		"RASTATE":           containerOf(state),
		"rzip":              rzipOf(1, state),
		"rzip RASTATE":      rzipOf(2, containerOf(state)),
		"gzip rzip RASTATE": gzipOf(rzipOf(1, containerOf(state))),
	}
}

func TestStatesComeOutAndGoBackInTheSameWrapper(t *testing.T) {
	for want, file := range samples() {
		got, w, err := Unwrap(file)
		var kinds []string
		for _, layer := range w {
			kinds = append(kinds, string(layer.Kind))
		}
		if err != nil || !bytes.Equal(got, state) || strings.Join(kinds, " ") != want {
			t.Fatalf("%q: %d bytes in %q, %v", want, len(got), kinds, err)
		}
		var kept Wrapper
		text, _ := json.Marshal(w)
		if json.Unmarshal(text, &kept) != nil {
			t.Fatalf("%q: bad JSON %s", want, text)
		}
		again, err := kept.Wrap(got)
		if err != nil || !strings.Contains(want, "zip") && !bytes.Equal(again, file) {
			t.Fatalf("%q: wrapped as %q, %v", want, again, err)
		}
		got, w2, err := Unwrap(again)
		if err != nil || !bytes.Equal(got, state) || !reflect.DeepEqual(w, w2) {
			t.Errorf("%q: came back in %+v, %v; want %+v", want, w2, err, w)
		}
	}
}

func TestAContainersStateIsNotUnwrappedFurther(t *testing.T) {
	got, _, err := Unwrap(containerOf(gzipOf(state)))
	if err != nil || !bytes.Equal(got, gzipOf(state)) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestALargeGzipComesOutWhole(t *testing.T) {
	large := append(make([]byte, 33<<20), 1)
	file, _ := Wrapper{{Kind: Gzip}}.Wrap(large)
	got, _, err := Unwrap(file)
	if err != nil || !bytes.Equal(got, large) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestRawStatesThatStartLikeGzipAreKept(t *testing.T) {
	files := [][]byte{[]byte(gzipMagic), []byte("#RZIPv: no"), append(gzipOf(state), "and more"...)}
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 600 {
		file := make([]byte, 4000)
		for j := 0; j < len(file) && i > 2; j++ {
			file[j] = byte(rng.Uint32())
		}
		copy(file, []string{"\x1f\x8b", gzipMagic, gzipMagic + "\x00\x00\x00\x00\x00\x00\x03"}[i%3])
		files = append(files, file)
	}
	for i, file := range files {
		got, w, err := Unwrap(file)
		if err != nil || !bytes.Equal(got, file) || len(w) > 0 {
			t.Errorf("file %d: %d bytes in %v, %v", i, len(got), w, err)
		}
	}
}

func TestCutOffAndDamagedFilesAreRefused(t *testing.T) {
	for name, file := range samples() {
		for n := 10; n < len(file) && name != ""; n++ {
			_, _, err := Unwrap(file[:n])
			if !errors.Is(err, ErrDamaged) {
				t.Fatalf("%q cut to %d bytes of %d: %v", name, n, len(file), err)
			}
		}
	}
	flipped := func(file []byte) []byte { file[len(file)-6] ^= 1; return file }
	for want, file := range map[string][]byte{
		"gzip file is cut off or damaged": flipped(gzipOf(state)),
		"rzip file is cut off or damaged": flipped(rzipOf(1, state)),
		"follow its last chunk":           append(rzipOf(1, state), 0),
		"version 3":                       rzipOf(3, state),
		"version 2":                       []byte("RASTATE\x02"),
		"no MEM block":                    []byte("RASTATE\x01END \x00\x00\x00\x00"),
		"it is empty":                     gzipOf(nil),
		"4 deep":                          gzipOf(gzipOf(gzipOf(gzipOf(gzipOf(state))))),
		"limit is 1024 MiB":               []byte("#RZIPv\x01#\x00\x00\x02\x00\x01\x00\x00\x40\x00\x00\x00\x00"),
	} {
		_, _, err := Unwrap(file)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNothingExpandsPastTheLimit(t *testing.T) {
	for name, file := range samples() {
		_, _, err := unwrap(file, len(state)-1)
		if !errors.Is(err, ErrTooLarge) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func FuzzUnwrap(f *testing.F) {
	for _, file := range samples() {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		Reject("file", file)
		state, w, err := unwrap(file, 1<<20)
		if err != nil {
			return
		}
		again, err := w.Wrap(state)
		if err != nil {
			t.Fatal(err)
		}
		got, _, err := Unwrap(again)
		if err != nil || !bytes.Equal(got, state) {
			t.Fatalf("after wrapping again: %q, %v; want %q", got, err, state)
		}
	})
}
