package viewer_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

func Example() {
	store, err := replay.Open(context.Background(), objects.Dir(".reel"), replay.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	handler := viewer.New(store, func(context.Context, replay.RecordingInfo) (emu.Machine, error) {
		return arena.New(), nil // or a machine of your own
	}, viewer.Options{})
	defer handler.Close()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s%s\n", listener.Addr(), handler.Path())
	log.Print(http.Serve(listener, handler))
}
