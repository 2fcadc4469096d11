package replay

// A MetaConflict is a key of a branch's metadata that two stores had each changed
// without knowing of the other's change. The later change wins.
type MetaConflict struct {
	// Branch is the destination's name for the branch.
	Branch Name
	Key    string
	// Kept and Lost are the later value and the earlier. An empty one is a removal.
	Kept, Lost string
}

// settledConflicts returns the conflicts in the branches that the transfer wrote.
func (t *transfer) settledConflicts() (all []MetaConflict) {
	for _, b := range t.results {
		if b.Result == SyncUpdated {
			all = append(all, t.conflicts[b.From]...)
		}
	}
	return all
}
