package inputlog

import (
	"errors"
	"fmt"
	"math"

	"github.com/reel/reel/internal/storage/wire"
)

// MaxEntry is the size, in bytes, past which an entry is refused.
const MaxEntry = 16 << 20

// An Entry is what takes a machine from one frame to the next.
type Entry struct {
	Input, Human []byte
	Writes       []Write
	Decisions    []Decision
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

// NewRow encodes an entry. The row shares its Input and Human.
func NewRow(e Entry) (Row, error) {
	var writes, decisions []byte
	for _, w := range e.Writes {
		if w.Offset < 0 {
			return Row{}, fmt.Errorf("a write has the offset %d", w.Offset)
		}
		writes = wire.AppendBytes(wire.AppendInt(wire.AppendBytes(writes, w.Region), w.Offset), w.Data)
	}
	for _, d := range e.Decisions {
		if d.Pick < 0 || len(d.Options) > 0 && d.Pick >= len(d.Options) {
			return Row{}, fmt.Errorf("a decision picks option %d of %d", d.Pick, len(d.Options))
		}
		decisions = wire.AppendInt(wire.AppendBytes(decisions, d.Question), len(d.Options))
		for _, option := range d.Options {
			decisions = wire.AppendBytes(decisions, option)
		}
		decisions = wire.AppendBytes(wire.AppendInt(decisions, d.Pick), d.Note)
	}
	r := Row{cells: [columns][]byte{e.Input, e.Human, writes, decisions}}
	if r.size() > MaxEntry {
		return Row{}, fmt.Errorf("the entry has %d bytes, and the limit is 16 MiB", r.size())
	}
	return r, nil
}

// Entry decodes the row. The result shares the row's bytes.
func (r *Row) Entry() (Entry, error) {
	if r.size() > MaxEntry || len(r.cells[columnFlags]) > MaxEntry {
		return Entry{}, errors.New("it is past the limit of 16 MiB")
	}
	e := Entry{Input: r.cells[columnInput], Human: r.cells[columnHuman]}
	if len(r.cells[columnWrites])+len(r.cells[columnDecisions]) == 0 {
		return e, nil
	}
	w := wire.NewReader(r.cells[columnWrites])
	for w.More() {
		e.Writes = append(e.Writes, Write{Region: w.Text(), Offset: int(w.Int(math.MaxInt)), Data: w.Bytes()})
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
		e.Decisions = append(e.Decisions, decision)
	}
	if err := d.Err(); err != nil {
		return Entry{}, err
	}
	return e, nil
}
