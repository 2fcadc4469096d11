package objects

import (
	"fmt"
	"strings"

	"github.com/reel/reel/internal/storage/backend"
)

// The folder of packs holds four sorts of file. A commit by the session 5e0c that
// makes generation 7 of the manifest writes, in this order:
//
//	5e0c.claim         empty; says that the session's unlisted packs were never committed
//	5e0c-1.twin        a second copy of what is vital in the pack
//	5e0c-1.pack
//	7-91ab….receipt    a copy of the manifest, once that has been swapped in
//
// It then deletes the claim, and the receipt of generation 6. In a folder that takes
// five syncs: the twin, all three names while the pack is still empty, the pack, the
// manifest and its name.

func twinOf(packName string) string {
	return strings.TrimSuffix(packName, backend.PackSuffix) + backend.TwinSuffix
}

// packOf returns the name of the pack that a file is, or is the twin of.
func packOf(name string) (packName string, ok bool) {
	if stem, isTwin := strings.CutSuffix(name, backend.TwinSuffix); isTwin {
		return stem + backend.PackSuffix, true
	}
	return name, strings.HasSuffix(name, backend.PackSuffix)
}

func claimOf(session string) string { return session + backend.ClaimSuffix }

// sessionOf returns the session that wrote a pack, a twin or a claim.
func sessionOf(name string) string {
	session, _, _ := strings.Cut(strings.TrimSuffix(name, backend.ClaimSuffix), "-")
	return session
}

// receiptName is the same for no two manifests, even of stores that were once one.
func (m *manifest) receiptName() string {
	return fmt.Sprintf("%d-%016x%s", m.generation, m.sum, backend.ReceiptSuffix)
}

// receiptGeneration returns the generation of the manifest that a file is a receipt for.
func receiptGeneration(name string) (generation int64, ok bool) {
	_, err := fmt.Sscanf(name, "%d-", &generation)
	return generation, err == nil && strings.HasSuffix(name, backend.ReceiptSuffix)
}
