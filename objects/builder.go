package objects

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/reel/reel/pack"
)

// batchBytes is how much a builder gathers before it hands that to its goroutine.
const batchBytes = 128 << 10

// A builder is a transaction's pack under construction. Making deltas and compressing them is
// half of a transfer's work, so it can do that on another goroutine, a batch at a time, while
// the caller reads the next. It is not safe for concurrent use.
type builder struct {
	writer   *pack.Writer // not to be used while a batch is running
	hasLinks map[ID]bool  // for each object that was added

	waiting, running []addition
	waitingBytes     int
	batch            sync.WaitGroup
	err              error // of a batch
}

type addition struct {
	object pack.Object
	hint   pack.Hint
}

func newBuilder() *builder {
	return &builder{writer: pack.NewWriter(pack.WriterOptions{}), hasLinks: map[ID]bool{}}
}

// has may be called on a nil builder.
func (b *builder) has(id ID) bool {
	if b == nil {
		return false
	}
	_, ok := b.hasLinks[id]
	return ok
}

// get returns an object that was added.
func (b *builder) get(id ID) (pack.Object, error) {
	for _, batch := range [][]addition{b.waiting, b.running} {
		if i := slices.IndexFunc(batch, func(a addition) bool { return a.hint.ID == id }); i >= 0 {
			return cloneObject(batch[i].object), nil
		}
	}
	if err := b.wait(); err != nil {
		return pack.Object{}, err
	}
	return b.writer.Get(id)
}

func cloneObject(o pack.Object) pack.Object {
	return pack.Object{Kind: o.Kind, Links: slices.Clone(o.Links), Body: slices.Clone(o.Body)}
}

// add gives the writer an object, whose hint has its ID, after all those before it.
func (b *builder) add(o pack.Object, h pack.Hint) error {
	err := b.settle()
	if err == nil {
		_, err = b.writer.Add(o, h)
	}
	if err == nil {
		b.hasLinks[h.ID] = len(o.Links) > 0
	}
	return err
}

// queue is add for the next batch, and reports whether that is due.
func (b *builder) queue(o pack.Object, h pack.Hint) (due bool) {
	h.Like = slices.Clone(h.Like)
	b.waiting, b.hasLinks[h.ID] = append(b.waiting, addition{cloneObject(o), h}), len(o.Links) > 0
	b.waitingBytes += len(o.Body) + (len(o.Links)+1)*len(h.ID)
	return b.waitingBytes >= batchBytes
}

// start runs what is waiting as a batch. The one before must have been waited for.
func (b *builder) start() {
	batch := b.waiting
	b.running, b.waiting, b.waitingBytes = batch, nil, 0
	b.batch.Go(func() {
		for _, a := range batch {
			_, err := b.writer.Add(a.object, a.hint)
			b.err = cmp.Or(b.err, err)
		}
	})
}

// wait waits for the batch that is running, after which the writer may be used.
func (b *builder) wait() error {
	b.batch.Wait()
	b.running = nil
	return b.err
}

// settle waits until the writer has all that was added or queued.
func (b *builder) settle() error {
	if b.wait() == nil && len(b.waiting) > 0 {
		b.start()
	}
	return b.wait()
}

// reaches is [pack.Writer.Reaches]. An error counts as a yes, so that finishing the pack reports it.
func (b *builder) reaches(size int64) bool { return b.settle() != nil || b.writer.Reaches(size) }

// A builtPack is a finished pack that is still in memory.
type builtPack struct {
	data, twin []byte
	objects    int
	best       bool
	keys       []uint64 // see ownPack; only a transaction's have them
}

func (built builtPack) bytes() int64 { return int64(len(built.data) + len(built.twin)) }

func (built builtPack) open() (*pack.Reader, error) {
	return pack.NewReader(bytes.NewReader(built.data), int64(len(built.data)), pack.ReaderOptions{Name: "a new pack"})
}

func (s *Store) finish(w *pack.Writer) (built builtPack, err error) {
	built.objects = w.Len()
	built.data, err = w.Finish()
	if err != nil {
		return built, err
	}
	r, err := built.open()
	if err != nil {
		return built, err
	}
	built.twin, err = s.makeTwin(r)
	return built, err
}
