package objects

import (
	"strings"

	"github.com/reel/reel/internal/storage/backend"
)

// NoteDamage has the commit mark the packs in which [Store.Check] found damage. A
// collection then keeps other copies of their objects in preference to theirs. Put
// does that by itself only in a local folder, where it reads the copies that it finds.
func (tx *Tx) NoteDamage(found []Damage) {
	for _, d := range found {
		name, isPack := strings.CutPrefix(d.File, backend.Packs)
		if isPack {
			name, _ = packOf(name)
			tx.damaged = append(tx.damaged, name)
		}
	}
}
