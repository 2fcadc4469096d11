package exchange

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/replay"
)

// A recording of imported states has a keyframe for each version of each file. Two
// attachments say what the files were.
const (
	// filesAttachment lists the files that are not raw states under their plain
	// names. Where all are, there is no such attachment.
	filesAttachment = "reel-states.json"
	// originAttachment is an origin. Recordings in format 1 have none.
	originAttachment = "reel-origin.json"
)

// A stateFile is what is kept of a file besides the state in it.
type stateFile struct {
	Frame   replay.Frame      `json:"frame"`
	Name    string            `json:"name"`
	RawName []byte            `json:"raw_name,omitempty"` // for a name that is not UTF-8
	Wrapper statefile.Wrapper `json:"wrapper,omitempty"`

	modified int64 // in milliseconds since 1970, or 0 if that is not known
}

// An origin says where and when imported states were saved.
type origin struct {
	// Folder is the set's: see [StateSet].
	Folder string `json:"folder,omitempty"`
	// Steps has, for each keyframe, its file's time less that of the one before.
	Steps []int64 `json:"steps"`
}

func plainName(frame replay.Frame) string { return fmt.Sprintf("%012d.state", frame) }

// A stateList is the files of a branch's keyframes, in order of frame.
type stateList struct {
	history *replay.History
	folder  string
	files   []stateFile
}

func readStateList(ctx context.Context, h *replay.History) (*stateList, error) {
	var unusual []stateFile
	var from origin
	if err := cmp.Or(readAttachment(ctx, h, filesAttachment, &unusual), readAttachment(ctx, h, originAttachment, &from)); err != nil {
		return nil, err
	}
	byFrame := map[replay.Frame]stateFile{}
	for _, f := range unusual {
		if f.RawName != nil {
			f.Name = string(f.RawName)
		}
		byFrame[f.Frame] = f
	}
	list := &stateList{history: h, folder: from.Folder}
	var modified int64
	for frame, err := range h.Keyframes(ctx, 0) {
		if err != nil {
			return nil, err
		}
		f, ok := byFrame[frame]
		if !ok {
			f = stateFile{Frame: frame, Name: plainName(frame)}
		}
		if i := len(list.files); i < len(from.Steps) {
			modified += from.Steps[i]
			f.modified = modified
		}
		list.files = append(list.files, f)
	}
	return list, nil
}

// attachments returns what readStateList reads.
func (l *stateList) attachments() map[string][]byte {
	var unusual []stateFile
	var before int64
	from := origin{Folder: l.folder}
	for _, f := range l.files {
		if !utf8.ValidString(f.Name) {
			f.RawName = []byte(f.Name)
		}
		if f.Name != plainName(f.Frame) || len(f.Wrapper) > 0 {
			unusual = append(unusual, f)
		}
		from.Steps = append(from.Steps, f.modified-before)
		before = f.modified
	}
	all := map[string][]byte{}
	all[originAttachment], _ = json.Marshal(from) // plain values cannot fail
	if unusual != nil {
		all[filesAttachment], _ = json.Marshal(unusual)
	}
	return all
}

// versions returns the files by name, each name's from the oldest to the newest.
func (l *stateList) versions() map[string][]stateFile {
	byName := map[string][]stateFile{}
	for _, f := range l.files {
		byName[f.Name] = append(byName[f.Name], f)
	}
	return byName
}

// readAttachment decodes an attachment, and leaves into alone if there is none.
func readAttachment[T any](ctx context.Context, h *replay.History, name string, into *T) error {
	if !slices.Contains(h.Attachments(), name) {
		return nil
	}
	data, err := h.Attachment(ctx, name)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("the attachment %s of %s: %w", name, h.Name(), err)
	}
	return nil
}

// A ListedState is one version of an imported file.
type ListedState struct {
	Name  string       `json:"name"`
	Frame replay.Frame `json:"frame"`
	// Time is when the file was saved, if that is known.
	Time time.Time `json:"time,omitzero"`
	// Replaced says that a later version is listed too.
	Replaced bool `json:"replaced"`
}

// ListStates returns the imported states of a span by name, and each name's oldest first.
func ListStates(ctx context.Context, h *replay.History, span Span) ([]ListedState, error) {
	list, err := readStateList(ctx, h)
	if err != nil {
		return nil, err
	}
	listed := []ListedState{}
	for _, f := range list.files {
		s := ListedState{Name: f.Name, Frame: f.Frame}
		if f.modified != 0 {
			s.Time = time.UnixMilli(f.modified)
		}
		if span.holds(f.Frame) {
			listed = append(listed, s)
		}
	}
	slices.SortStableFunc(listed, func(a, b ListedState) int { return statefile.CompareNames(a.Name, b.Name) })
	for i := 1; i < len(listed); i++ {
		listed[i-1].Replaced = listed[i-1].Name == listed[i].Name
	}
	return listed, nil
}
