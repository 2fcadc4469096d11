package c_test

import (
	"encoding/binary"
	"fmt"
	"image/gif"
	"strings"
	"syscall"
	"testing"
)

func TestTheExampleIsAMachineForEachCommand(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, l language) {
		f, gems := newFolder(t), l.gems(t)
		machine := "--machine=" + gems + " serve"
		stdout, stderr, _ := f.run(gems, "play", "store", "crash.reel", "1", "900")
		contains(t, stdout+stderr, "Recorded as run.")

		f.probe("store", "verify", "run", machine)
		score := binary.LittleEndian.Uint32([]byte(f.probe("store", "seek", "run", "--ram", "-", machine)))
		contains(t, stdout, fmt.Sprintf("The score is %d.", score))
		contains(t, f.probe("store", "trace", "run", "--watch", "score", "--watch", "s32(0)", machine), fmt.Sprintf("\n900,%d,%[1]d\n", score))
		f.probe("store", "export", "run@60", "run.gif", machine)
		if clip, err := gif.DecodeConfig(strings.NewReader(read(t, f.path("run.gif")))); err != nil || clip.Width*3 != clip.Height*4 {
			t.Errorf("the GIF is %d by %d, want the picture's shape: %v", clip.Width, clip.Height, err)
		}

		// The miner starts at x = 80.
		f.probe("store", "record", "idle", "--frames", "20", machine)
		f.probe("store", "edit", "idle", "--set", "1-7=left", "--name", "left", machine)
		contains(t, f.probe("store", "trace", "idle/left", "--watch", "s32(4)", machine), "\n20,73\n")
	})
}

func TestAnEngineOffersWhatItDeclares(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]int{"everything": 0, "no checksum": noChecksum, "no snapshots": noSnapshots} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newFolder(t).game(c99, flags, 100_000)
			machine := "--machine=" + g.machine
			g.start()
			g.want(ok, "play", 100)
			g.quit()

			g.probe("store", "verify", "run", machine)
			g.probe("store", "record", "random", "--bot", "random", "--frames", "50", machine)
			g.probe("store", "verify", "random", machine)
			ram, stderr, _ := g.run(replayProbe(t), "--store", "store", "seek", "run@77", "--ram", "-", machine)
			if len(ram) != 16 || ram[8] != 77 {
				t.Errorf("the RAM at frame 77 is %q", ram)
			}
			contains(t, stderr, "a banner", "stepping 6")
			if flags != noSnapshots && !ask[struct{ Exact bool }](g.folder, "store", "probe", "--trials", "2", machine).Exact {
				t.Error("probe finds the engine inexact")
			}
		})
	}
}

func TestAnEnginesOwnErrorReachesTheUser(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 64)
	g.start()
	g.want(ok, "play", 40)
	g.want(ok, "input", 254)
	g.kill(syscall.SIGKILL)
	_, stderr, _ := g.run(replayProbe(t), "--store", "store", "seek", "run", "--machine", g.machine)
	contains(t, stderr, `the engine "refuses" 254`, " 41")
}

func TestAMachineRefusesBadRequestsAndGoesOn(t *testing.T) {
	t.Parallel()
	message := func(kind byte, body string) string {
		return string(binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(body)))) + body
	}
	const outside = "\x01the write is outside the engine's regions"
	requests, want := "reel\x01\x00\x00\x00", ""
	for _, turn := range [][2]string{
		{message('w', "short"), message('E', outside)},
		{message('w', "\x02\x00\x00\x00\x00\x00\x00\x00x"), message('E', outside)},
		{message('w', "\x01\x00\x00\x00\xff\xff\xff\xffx"), message('E', outside)},
		{message('w', "\x01\x00\x00\x00\x07\x00\x00\x00xy"), message('E', outside)},
		{message('p', ""), message('E', "\x01the engine has no picture")},
		{message('i', "1"), message('E', "\x01the engine made up no input")},
		{message('?', ""), message('E', "\x01reel.h does not know that request")},
		{message('w', "\x01\x00\x00\x00\x07\x00\x00\x00x"), message('R', "\x00\x00\x00\x00\x00\x00\x00x")},
	} {
		requests, want = requests+turn[0], want+turn[1]
	}
	cmd := newFolder(t).command(c99.driven(t), "0", "64", "serve")
	cmd.Stdin = strings.NewReader(requests)
	if got, err := cmd.Output(); err != nil || !strings.HasSuffix(string(got), "}"+want) {
		t.Errorf("the machine answers %q, want %q at the end: %v", got, want, err)
	}
}
