// Package roundtrip fuzzes the codecs of stored objects.
package roundtrip

import (
	"reflect"
	"slices"
	"testing"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// Fuzz requires that whatever decodes is used without a panic, and that
// writing it and reading it back changes nothing more.
func Fuzz[T any](f *testing.F, seed pack.Object, decode func(pack.Object) (T, error), encode func(T) pack.Object) {
	if v, err := decode(seed); err != nil || !reflect.DeepEqual(encode(v), seed) {
		f.Fatalf("the seed came back as %+v: %v", v, err)
	}
	f.Add(seed.Body, uint8(len(seed.Links)))
	f.Fuzz(func(t *testing.T, body []byte, links uint8) {
		v, err := decode(pack.Object{Kind: seed.Kind, Body: body, Links: slices.Repeat([]objects.ID{{1}}, int(links))})
		if err != nil {
			return
		}
		o := encode(v)
		if again, err := decode(o); err != nil || encode(again).ID() != o.ID() {
			t.Fatalf("%+v came back as %+v: %v", v, again, err)
		}
	})
}
