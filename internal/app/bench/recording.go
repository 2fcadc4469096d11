package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// A Recording says what a recording of some length takes, and how quickly it is sought.
type Recording struct {
	Length Seconds      `json:"length_seconds"`
	Frames replay.Frame `json:"frames"`
	// Memory is the recorder's peak. It is 0 for a recording that an earlier run kept.
	Memory        int64   `json:"memory_bytes,omitempty"`
	Bytes         int64   `json:"bytes"`
	RepackedBytes int64   `json:"repacked_bytes"`
	Repack        Seconds `json:"repack_seconds"`
	// Seeks in a store that stays open, before and after a repack, and in a
	// repacked one that is opened for each.
	Recorded Seeks `json:"seek_recorded,omitzero"`
	Repacked Seeks `json:"seek_repacked,omitzero"`
	Fresh    Seeks `json:"seek_fresh,omitzero"`
	// Against the first recording: memory, and at p99 a whole repacked seek and the store's part of it.
	MemoryGrowth    float64 `json:"memory_growth,omitempty"`
	SeekGrowth      float64 `json:"seek_growth,omitempty"`
	StoreSeekGrowth float64 `json:"store_seek_growth,omitempty"`
}

func (s subject) recordings(ctx context.Context, info emu.Info, temp string, o MachineOptions) ([]Recording, error) {
	all := make([]Recording, len(o.Lengths))
	// All are recorded first, so that no peak of memory has a repack's leavings in it.
	recorded := make([]string, len(all))
	for i, length := range o.Lengths {
		r := &all[i]
		r.Length, r.Frames = secondsOf(length), replay.Frame(info.FrameRate.Frames(length))
		recorded[i] = filepath.Join(temp, fmt.Sprint("recorded", i))
		if o.Keep != "" {
			game := xxh3.HashString(fmt.Sprint(info.Name, info.Version, info.Options, info.ROMHash, s.seed))
			recorded[i] = filepath.Join(o.Keep, fmt.Sprintf("%016x-%d", game, r.Frames))
		}
		_, err := os.Stat(recorded[i])
		if err == nil {
			continue
		}
		o.Progress.tell(fmt.Sprint("recording ", length))
		if err := s.recordWhole(ctx, r, recorded[i]); err != nil {
			return nil, err
		}
	}
	var series []*seekSeries
	for i := range all {
		r, repacked := &all[i], filepath.Join(temp, fmt.Sprint("repacked", i))
		o.Progress.tell(fmt.Sprint("repacking ", o.Lengths[i]))
		if err := r.repack(ctx, recorded[i], repacked); err != nil {
			return nil, err
		}
		series = append(series, &seekSeries{dir: recorded[i], result: &r.Recorded},
			&seekSeries{dir: repacked, result: &r.Repacked}, &seekSeries{dir: repacked, fresh: true, result: &r.Fresh})
	}
	if o.Seeks > 0 {
		o.Progress.tell("seeking")
		if err := s.seek(ctx, series, o.Seeks); err != nil {
			return nil, err
		}
	}
	for i := 1; i < len(all); i++ {
		r, first := &all[i], &all[0]
		r.MemoryGrowth = ratio(r.Memory, first.Memory)
		r.SeekGrowth = ratio(r.Repacked.Whole.P99, first.Repacked.Whole.P99)
		r.StoreSeekGrowth = ratio(r.Repacked.Store.P99, first.Repacked.Store.P99)
	}
	return all, nil
}

// recordWhole makes dir appear only once the recording in it is complete.
func (s subject) recordWhole(ctx context.Context, r *Recording, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return err
	}
	err = s.with(func(m emu.Machine) (err error) {
		r.Memory, err = peakMemory(func() error {
			_, err := s.record(ctx, m, r.Frames, partial, nil)
			return err
		})
		return err
	})
	if err == nil {
		err = os.Rename(partial, dir)
	}
	return errors.Join(err, os.RemoveAll(partial))
}

// repack repacks a copy of a store, and notes the sizes of both.
func (r *Recording) repack(ctx context.Context, from, to string) (err error) {
	if r.Bytes, err = folderBytes(from); err != nil {
		return err
	}
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	store, err := replay.Open(ctx, objects.Dir(to), replay.Options{})
	if err != nil {
		return fmt.Errorf("the recording in %s: %w", from, err)
	}
	defer store.Close()
	h, err := store.History(ctx, branchName)
	if err == nil && h.Len() != r.Frames {
		err = fmt.Errorf("it has %d frames, not %d", h.Len(), r.Frames)
	}
	if err != nil {
		return fmt.Errorf("the recording in %s: %w", from, err)
	}
	r.Repack, err = timed(func() error {
		_, err := store.Collect(ctx, replay.CollectOptions{Repack: true})
		return err
	})
	if err == nil {
		r.RepackedBytes, err = folderBytes(to)
	}
	return err
}
