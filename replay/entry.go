package replay

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
)

// A Frame counts steps. Frame 0 is the start state.
type Frame int64

// lastFrame leaves room for arithmetic on any frame that is read from a file.
const lastFrame = 1 << 60

// The sizes, in bytes, past which an entry or a snapshot is refused.
const (
	MaxEntry    = 16 << 20
	MaxSnapshot = pack.MaxBody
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
	var ram []emu.Region
	memory, ok := m.(emu.Memory)
	if ok {
		ram = memory.RAM()
	}
	i := slices.IndexFunc(ram, func(r emu.Region) bool { return r.Name == w.Region })
	if i < 0 {
		return nil, fmt.Errorf("a write is outside RAM: the machine has no region %q", w.Region)
	}
	data := ram[i].Data
	if w.Offset >= 0 && w.Offset <= len(data)-len(w.Data) {
		return data[w.Offset:], nil
	}
	return nil, fmt.Errorf("a write is outside RAM: %d bytes at offset %d of %q, which has %d",
		len(w.Data), w.Offset, w.Region, len(ram[i].Data))
}

// The columns of a row.
const (
	columnInput = iota
	columnHuman
	columnWrites
	columnDecisions
	columnMarks
	columns
)

const (
	markSnapshot = 1 << iota // a snapshot was taken after the step
	markKeyframe             // and was kept
	markChecked
)

// markValues holds each value of columnMarks, so that none is allocated.
var markValues = [8][]byte{nil, {1}, {2}, {3}, {4}, {5}, {6}, {7}}

// A row is an entry with its columns still encoded. Its bytes are never changed.
type row struct {
	cells [columns][]byte
	check Check
}

// newRow encodes an entry. The row shares its Input and Human.
func newRow(e Entry) (row, error) {
	var writes, decisions []byte
	for _, w := range e.Writes {
		if w.Offset < 0 {
			return row{}, fmt.Errorf("a write has the offset %d", w.Offset)
		}
		writes = wire.AppendBytes(wire.AppendInt(wire.AppendBytes(writes, w.Region), w.Offset), w.Data)
	}
	for _, d := range e.Decisions {
		if d.Pick < 0 || len(d.Options) > 0 && d.Pick >= len(d.Options) {
			return row{}, fmt.Errorf("a decision picks option %d of %d", d.Pick, len(d.Options))
		}
		decisions = wire.AppendInt(wire.AppendBytes(decisions, d.Question), len(d.Options))
		for _, option := range d.Options {
			decisions = wire.AppendBytes(decisions, option)
		}
		decisions = wire.AppendBytes(wire.AppendInt(decisions, d.Pick), d.Note)
	}
	r := row{cells: [columns][]byte{e.Input, e.Human, writes, decisions}}
	if r.size() > MaxEntry {
		return row{}, fmt.Errorf("the entry has %d bytes, and the limit is 16 MiB", r.size())
	}
	return r, nil
}

func (r *row) size() (n int) {
	for _, cell := range r.cells[:columnMarks] {
		n += len(cell)
	}
	return n
}

func (r *row) has(mark byte) bool {
	return len(r.cells[columnMarks]) > 0 && r.cells[columnMarks][0]&mark != 0
}

func (r *row) mark(snapshot, keyframe, checked bool) {
	marks := 0
	if snapshot {
		marks |= markSnapshot
	}
	if keyframe {
		marks |= markKeyframe
	}
	if checked {
		marks |= markChecked
	}
	r.cells[columnMarks] = markValues[marks]
}

func (r *row) equal(other *row) bool {
	return r.check == other.check && slices.EqualFunc(r.cells[:], other.cells[:], bytes.Equal)
}

// logged decodes the row. The result shares the row's bytes.
func (r *row) logged(frame Frame) (Logged, error) {
	if r.size() > MaxEntry || len(r.cells[columnMarks]) > MaxEntry {
		return Logged{}, fmt.Errorf("%w: entry %d is past the limit of 16 MiB", ErrCorrupt, frame)
	}
	l := Logged{Frame: frame, Snapshot: r.has(markSnapshot), Keyframe: r.has(markKeyframe), Checked: r.has(markChecked), Check: r.check}
	l.Input, l.Human = r.cells[columnInput], r.cells[columnHuman]
	if len(r.cells[columnWrites])+len(r.cells[columnDecisions]) == 0 {
		return l, nil
	}
	w := wire.NewReader(r.cells[columnWrites])
	for w.More() {
		l.Writes = append(l.Writes, Write{Region: w.Text(), Offset: int(w.Int(math.MaxInt)), Data: w.Bytes()})
	}
	d := wire.NewReader(r.cells[columnDecisions])
	d.Fail(w.Err())
	for d.More() {
		decision := Decision{Question: d.Text()}
		for range d.Count() {
			decision.Options = append(decision.Options, d.Text())
		}
		lastPick := int64(math.MaxInt)
		if len(decision.Options) > 0 {
			lastPick = int64(len(decision.Options) - 1)
		}
		decision.Pick, decision.Note = int(d.Int(lastPick)), d.Text()
		l.Decisions = append(l.Decisions, decision)
	}
	if err := d.Err(); err != nil {
		return Logged{}, fmt.Errorf("%w: entry %d: %w", ErrCorrupt, frame, err)
	}
	return l, nil
}

// appendTo appends the row on its own, as a journal holds it.
func (r *row) appendTo(dst []byte) []byte {
	for _, cell := range r.cells {
		dst = wire.AppendBytes(dst, cell)
	}
	return binary.LittleEndian.AppendUint16(dst, uint16(r.check))
}

func readRow(in *wire.Reader) (r row) {
	for i := range r.cells {
		r.cells[i] = in.Bytes()
	}
	b := in.Take(2)
	if b != nil {
		r.check = Check(binary.LittleEndian.Uint16(b))
	}
	return r
}
