package movie

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func u32(n int) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }

func event(port, device byte, id, value int) string {
	return string([]byte{port, device, 0, 0}) + u32(id|value<<16)
}

func record(token string, events ...string) string {
	return "\x00" + u32(len(events))[:2] + strings.Join(events, "") + token
}

// replayOf has blocks of 4 bytes, 2 to a superblock.
func replayOf(version int, start string, records ...string) []byte {
	file, back := "2VSB"+u32(version)+u32(0x352441c2)+u32(len(start))+"identity", ""
	if version == 2 {
		file, back = file+u32(len(records))+u32(4)+u32(2)+u32(0), u32(0)
	}
	file += start
	for _, r := range records {
		file += back + r
	}
	return []byte(file)
}

func checkpointOf(compression, encoding byte, size int, encoded string) string {
	var b bytes.Buffer
	switch compression {
	case 0:
		b.WriteString(encoded)
	case 1:
		z := zlib.NewWriter(&b)
		_, _ = z.Write([]byte(encoded))
		z.Close()
	default:
		z, _ := zstd.NewWriter(&b)
		_, _ = z.Write([]byte(encoded))
		z.Close()
	}
	return string([]byte{compression, encoding}) + u32(size) + u32(len(encoded)) + u32(b.Len()) + b.String()
}

const (
	replayState = "abcd\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "abcdef"
	blockStream = "\x00\x00" +
		"\x01\x01\xc4\x04abcd" + "\x02\x01\x92\x01\x00" +
		"\xd0\x01\xd1\x01\x00\xc5\x00\x04efgh" + "\x02\x02\xdc\x00\x02\x01\xcd\x01\x00" +
		"\x03\x93\x01\x00\x02"
	replayWant = "1 a; 1 -; 1 b r3 2:start; 1 -"
)

var replayRecords = []string{
	record("f", event(0, 1, 8, 1), event(0, 1, 0, 0), event(0, 5, 0, 0)),
	record("c" + u32(3) + u32(0) + "raw"),
	record("C"+checkpointOf(0, 0, 3, "raw"), event(0, 1, 256, 0x8001), event(1, 1, 3, 1)),
	record("f"),
}

func TestReplaysReadInEveryEncoding(t *testing.T) {
	files := [][]byte{replayOf(1, replayState, replayRecords...)}
	for compression := range byte(3) {
		for encoding, encoded := range []string{replayState, blockStream} {
			files = append(files, replayOf(2, checkpointOf(compression, byte(encoding), len(replayState), encoded), replayRecords...))
		}
	}
	for i, file := range files {
		m := mustParse(t, file)
		if summary(m) != replayWant || string(m.Start) != replayState || m.ROM != hashOf("crc32", []byte("abc")) {
			t.Errorf("file %d: %s from %q on %v", i, summary(m), m.Start, m.ROM)
		}
		if len(m.Notes) != 1 || !strings.Contains(m.Notes[0], "first at frame 2") {
			t.Errorf("file %d: the notes are %q", i, m.Notes)
		}
	}
}

func TestReplaysNameOtherDevices(t *testing.T) {
	file := replayOf(1, "", record("f"), record("f"), record("f", event(0, 2, 0, 5)), "\x01twelve bytes\x00\x00f", record("f", event(4, 1, 0, 1)))
	wantSummary(t, "devices", file, "4 -; frame 2: a mouse; frame 3: the keyboard; frame 4: more than 4 players")
}

func TestTheEmptyRecordThatOpensAnEarlyReplayIsDropped(t *testing.T) {
	idle, pressed := record("f", event(0, 1, 8, 0)), record("f", event(0, 1, 8, 1))
	for version := 1; version <= 2; version++ {
		wantSummary(t, "early", replayOf(version, "", record("f"), idle, pressed), "1 -; 1 a")
		wantSummary(t, "early, then lag", replayOf(version, "", record("f"), record("f"), pressed), "1 -; 1 a")
		wantSummary(t, "late", replayOf(version, "", idle, pressed), "1 -; 1 a")
	}
}

func TestBadReplays(t *testing.T) {
	start := checkpointOf(0, 1, len(replayState), blockStream)
	whole := replayOf(2, start, replayRecords...)
	var ends []int
	for n := range replayRecords {
		ends = append(ends, len(replayOf(2, start, replayRecords[:n]...)))
	}
	for n := 4; n < len(whole); n++ {
		if _, err := Parse(t.Context(), whole[:n]); !slices.Contains(ends, n) && !errors.Is(err, ErrCutOff) {
			t.Fatalf("the first %d bytes: %v", n, err)
		}
	}
	if m := mustParse(t, whole[:ends[1]]); len(m.Notes) != 1 || !strings.Contains(m.Notes[0], "gives 4 frames") {
		t.Errorf("cut between frames, the notes are %q", m.Notes)
	}
	for want, file := range map[string][]byte{
		"version 0 cannot":     replayOf(0, "state"),
		"version 3":            replayOf(3, "state"),
		"unknown token":        replayOf(1, "", record("x")),
		"limit is 256 MiB":     replayOf(2, checkpointOf(2, 1, 1<<31-1, blockStream)),
		"unknown compression":  replayOf(2, checkpointOf(3, 0, 3, "raw")),
		"unknown encoding":     replayOf(2, checkpointOf(0, 2, 3, "raw")),
		"block 1 is missing":   replayOf(2, checkpointOf(0, 1, 8, "\x00\x00\x02\x01\x92\x01\x00\x03\x91\x01")),
		"superblock 7 is miss": replayOf(2, checkpointOf(0, 1, 8, "\x00\x00\x03\x91\x07")),
		"stream is damaged":    replayOf(2, checkpointOf(0, 1, 99, blockStream)),
	} {
		_, err := Parse(t.Context(), file)
		wantError(t, err, want)
	}
}

func FuzzReplay(f *testing.F) {
	fuzz(f, asIs, string(replayOf(1, replayState, replayRecords...)),
		string(replayOf(2, checkpointOf(0, 1, len(replayState), blockStream), replayRecords...)),
		string(replayOf(2, checkpointOf(2, 0, len(replayState), replayState), replayRecords...)))
}
