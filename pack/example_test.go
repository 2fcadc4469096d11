package pack_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/reel/reel/pack"
)

func Example() {
	const kindState pack.Kind = 1

	w := pack.NewWriter(pack.WriterOptions{})
	state := make([]byte, 100_000)
	var ids []pack.ID
	for frame := range 100 {
		state[500] = byte(frame)
		id, err := w.Add(pack.Object{Kind: kindState, Body: state}, pack.Hint{Spare: true})
		if err != nil {
			log.Fatal(err)
		}
		ids = append(ids, id)
	}
	file, err := w.Finish()
	if err != nil {
		log.Fatal(err)
	}

	r, err := pack.NewReader(bytes.NewReader(file), int64(len(file)), pack.ReaderOptions{Name: "example"})
	if err != nil {
		log.Fatal(err)
	}
	o, err := r.Get(ids[42])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Len(), "states in under 4 KB:", len(file) < 4000)
	fmt.Println("frame", o.Body[500])
	// Output:
	// 100 states in under 4 KB: true
	// frame 42
}
