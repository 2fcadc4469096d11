package replay

import (
	"errors"
	"testing"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/replay/internal/inputlog"
)

func TestAStoredEntryThatCannotBeDecodedIsDamage(t *testing.T) {
	var stored []byte
	for _, cell := range [][]byte{nil, nil, nil, make([]byte, MaxEntry+4), nil} { // millions of empty decisions
		stored = wire.AppendBytes(stored, cell)
	}
	r := inputlog.ReadRow(wire.NewReader(append(stored, 0, 0)))
	if _, err := decodeRow(&r, 1); !errors.Is(err, ErrCorrupt) {
		t.Fatalf("got %v", err)
	}
}
