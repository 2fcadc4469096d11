package replay

import (
	"fmt"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/ram"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/inputlog"
)

// A Frame counts steps. Frame 0 is the start state.
type Frame int64

// The sizes, in bytes, past which an entry or a snapshot is refused.
const (
	MaxEntry    = inputlog.MaxEntry // 16 MiB
	MaxSnapshot = pack.MaxBody      // 1 GiB
)

// An Entry is what takes a machine from one frame to the next.
type Entry struct {
	// Input is what the machine is stepped with.
	Input []byte
	// Human is what a person held while a bot played. The machine never sees it.
	Human []byte
	// Writes are made to RAM, in order, before the step.
	Writes []Write
	// Decisions are the unrepeatable choices that a bot made during the frame.
	Decisions []Decision
	// Values are named, finite numbers about the frame that the entry leads to, such as
	// a reward. The machine never sees them. They are kept apart from the log, so
	// [History.Entry] leaves them out and [History.Values] reads them.
	Values map[string]float64
}

// A Write puts Data at Offset within the named region of RAM.
type Write struct {
	Region string
	Offset int
	Data   []byte
}

// A Decision is a choice among options, which Pick indexes.
type Decision struct {
	Question string
	Options  []string
	Pick     int
	Note     string
}

// A Logged is an entry as a branch holds it.
type Logged struct {
	Entry
	// Frame is the frame that the entry leads to.
	Frame Frame
	// Snapshot says that a snapshot was taken after the step.
	Snapshot bool
	// Keyframe says that the snapshot was stored. It may have been thinned since.
	Keyframe bool
	// Check sums up the frame, if Checked. The header says from what.
	Check   Check
	Checked bool
}

// Apply is the one definition of a frame: it makes the writes, holds the input
// and steps. If any write is outside RAM, the machine is left as it was.
func (e Entry) Apply(m emu.Machine) error {
	if err := e.checkWrites(m); err != nil {
		return err
	}
	for _, w := range e.Writes {
		target, _ := w.target(m)
		copy(target, w.Data)
	}
	return m.Step(e.Input)
}

func (e Entry) checkWrites(m emu.Machine) error {
	for _, w := range e.Writes {
		if _, err := w.target(m); err != nil {
			return err
		}
	}
	return nil
}

func (w Write) target(m emu.Machine) ([]byte, error) {
	regions := ram.Of(m)
	i := slices.IndexFunc(regions, func(r emu.Region) bool { return r.Name == w.Region })
	if i < 0 {
		return nil, fmt.Errorf("a write is outside RAM: the machine has no region %q", w.Region)
	}
	data := regions[i].Data
	if w.Offset >= 0 && w.Offset <= len(data)-len(w.Data) {
		return data[w.Offset:], nil
	}
	return nil, fmt.Errorf("a write is outside RAM: %d bytes at offset %d of %q, which has %d",
		len(w.Data), w.Offset, w.Region, len(data))
}

// newRow encodes an entry. The row shares its Input and Human.
func newRow(e Entry) (inputlog.Row, error) {
	return inputlog.NewRow(inputlog.Entry{
		Input:     e.Input,
		Human:     e.Human,
		Writes:    convertAll(e.Writes, func(w Write) inputlog.Write { return inputlog.Write(w) }),
		Decisions: convertAll(e.Decisions, func(d Decision) inputlog.Decision { return inputlog.Decision(d) }),
	})
}

// decodeRow decodes the row that leads to a frame. The result shares the row's bytes.
func decodeRow(r *inputlog.Row, frame Frame) (Logged, error) {
	e, err := r.Entry()
	if err != nil {
		return Logged{}, fmt.Errorf("%w: entry %d: %w", ErrCorrupt, frame, err)
	}
	return Logged{
		Entry: Entry{
			Input:     e.Input,
			Human:     e.Human,
			Writes:    convertAll(e.Writes, func(w inputlog.Write) Write { return Write(w) }),
			Decisions: convertAll(e.Decisions, func(d inputlog.Decision) Decision { return Decision(d) }),
		},
		Frame:    frame,
		Snapshot: r.Has(inputlog.FlagSnapshot),
		Keyframe: r.Has(inputlog.FlagKeyframe),
		Check:    Check(r.Check),
		Checked:  r.Has(inputlog.FlagChecked),
	}, nil
}
