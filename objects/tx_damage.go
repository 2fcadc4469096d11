package objects

import (
	"strings"

	"github.com/reel/reel/internal/storage/backend"
)

func (tx txBridge) NoteDamage(file string) {
	if name, isPack := strings.CutPrefix(file, backend.Packs); isPack {
		name, _ = packOf(name)
		tx.damaged = append(tx.damaged, name)
	}
}
