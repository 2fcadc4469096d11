package catalog

import (
	"context"
	"slices"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/replay"
)

// An Attachment is a file that is kept with a branch.
type Attachment struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
}

// Attachments returns a branch's attachments, in the order of their names.
func Attachments(ctx context.Context, h *replay.History) ([]Attachment, error) {
	all := []Attachment{}
	for _, name := range h.Attachments() {
		data, err := h.Attachment(ctx, name)
		if err != nil {
			return nil, err
		}
		all = append(all, Attachment{name, len(data)})
	}
	return all, nil
}

// ReadAttachment returns the bytes of one of a branch's attachments.
func ReadAttachment(ctx context.Context, h *replay.History, name string) ([]byte, error) {
	if !slices.Contains(h.Attachments(), name) {
		return nil, fault.Errorf(fault.Failed, "%s has no attachment %q; 'attachments %[1]s' lists them", h.Name(), name)
	}
	return h.Attachment(ctx, name)
}
