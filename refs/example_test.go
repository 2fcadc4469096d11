package refs_test

import (
	"context"
	"fmt"
	"log"

	"github.com/spf13/afero"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

func Example() {
	ctx := context.Background()
	store, err := objects.Open(ctx, objects.FS(afero.NewMemMapFs()), objects.Options{Create: true})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	err = store.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
		id, err := tx.Put(ctx, pack.Object{Kind: 100, Body: []byte("hello")}, pack.Hint{})
		if err != nil {
			return err
		}
		return refs.Commit(ctx, tx, refs.Update{Name: "greeting", New: id})
	})
	if err != nil {
		log.Fatal(err)
	}

	err = store.Read(ctx, func(root objects.ID) error {
		id, err := refs.Get(ctx, store, root, "greeting")
		if err != nil {
			return err
		}
		o, err := store.Get(ctx, id)
		fmt.Printf("%s\n", o.Body)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: hello
}
