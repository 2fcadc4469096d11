package pack

import "github.com/reel/reel/internal/storage/packbridge"

// bridge has the methods of [packbridge.Packs], which says what they do.
type bridge struct{}

func init() { packbridge.Impl = packbridge.Packs[*Reader, ReaderOptions, Info](bridge{}) }
