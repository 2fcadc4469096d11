package bench

import (
	"crypto/subtle"

	"github.com/klauspost/compress/zstd"
)

// plainRecorder is what an emulator's author would write first: it XORs each
// state with the one before and compresses that with zstd, on the caller's
// thread. It only counts its output, so it pays for no index and no I/O.
type plainRecorder struct {
	encoder            *zstd.Encoder
	last, mixed, frame []byte
	bytes              int64
}

func newPlainRecorder() (*plainRecorder, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	return &plainRecorder{encoder: encoder}, err
}

// restart begins another recording.
func (p *plainRecorder) restart() { p.last = p.last[:0] }

func (p *plainRecorder) add(state []byte) {
	if cap(p.mixed) < len(state) {
		p.mixed = make([]byte, len(state))
	}
	p.mixed = p.mixed[:len(state)]
	n := subtle.XORBytes(p.mixed, state, p.last)
	copy(p.mixed[n:], state[n:])
	p.frame = p.encoder.EncodeAll(p.mixed, p.frame[:0])
	p.bytes += int64(len(p.frame))
	p.last = append(p.last[:0], state...)
}
