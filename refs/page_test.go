package refs

import (
	"slices"
	"testing"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

func FuzzPage(f *testing.F) {
	f.Add(page{1, []Ref{{"a/", objects.ID{1}}, {"a/root", objects.ID{1}}}}.encode().Body, uint8(2))
	f.Fuzz(func(t *testing.T, body []byte, links uint8) {
		p, err := decodePage(pack.Object{Kind: kindPage, Body: body, Links: slices.Repeat([]objects.ID{{1}}, int(links))})
		if err != nil {
			return
		}
		if again, err := decodePage(p.encode()); err != nil || !slices.Equal(again.refs, p.refs) {
			t.Fatalf("%+v came back as %+v: %v", p, again, err)
		}
	})
}
