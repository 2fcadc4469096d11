package objects

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/reel/reel/pack"
)

func TestBatchesMakeTheSamePackAndHideNoObject(t *testing.T) {
	random, body := rand.New(rand.NewPCG(1, 1)), make([]byte, 5000)
	plain, batched := newBuilder(), newBuilder()
	var ids []ID
	for range 300 {
		body[random.IntN(len(body))]++ // in place, as callers reuse their buffers
		o := pack.Object{Kind: 2, Body: body}
		h := pack.Hint{ID: o.ID(), Like: ids[max(0, len(ids)-1):], Spare: true}
		ids = append(ids, h.ID)
		err := plain.add(o, h)
		if err == nil && batched.queue(o, h) {
			err = batched.wait()
			batched.start()
		}
		id := ids[random.IntN(len(ids))]
		if got, getErr := batched.get(id); err != nil || getErr != nil || got.ID() != id || !batched.has(id) {
			t.Fatalf("object %s did not come back: %v, %v", id, err, getErr)
		}
	}
	if err := batched.settle(); err != nil {
		t.Fatal(err)
	}
	want, _ := plain.writer.Finish()
	if got, err := batched.writer.Finish(); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the packs differ: %v", err)
	}
}
