//go:build cgo && (linux || darwin)

package libretro

/*
#cgo CFLAGS: -O2 -Wall
#cgo linux LDFLAGS: -ldl -lpthread
#include <stdlib.h>
#include "host.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
)

// The levels of libretro's log.
const (
	logInfo = 1 + iota
	_
	_
	logNothing
)

func supported() error { return nil }

type library struct {
	host *C.struct_host
	log  io.Writer
	maps []emu.Region

	stopWatching func()
	waited       atomic.Int64 // for the call that was given up

	// A library with thread-local data, such as the current coroutine, must
	// always be called on one thread. The others are called directly.
	calls   chan call
	results chan int
}

type call struct {
	op   C.enum_host_op
	data unsafe.Pointer
	size int
}

// openCore loads a private copy of the shared library whose bytes are image.
func openCore(image []byte, patience time.Duration) (core, error) {
	image, heldBack := holdConstructors(image)
	path, release, err := privateCopy(image)
	if err != nil {
		return nil, err
	}
	defer release()
	l := &library{host: C.host_new(C.size_t(heldBack))}
	if l.host == nil {
		return nil, errors.New("out of memory")
	}
	l.stopWatching = watch(l, patience)
	if !l.doWith(C.HOST_OPEN, []byte(path+"\x00")) {
		why := errors.New(strings.TrimPrefix(C.GoString(&l.host.why[0]), path+": "))
		return nil, cmp.Or(l.close(), why)
	}
	if l.host.thread_bound {
		l.calls, l.results = make(chan call), make(chan int)
		go l.serve()
	}
	return l, nil
}

// serve never unlocks its thread, which so ends with it and frees the library's data.
func (l *library) serve() {
	runtime.LockOSThread()
	for c := range l.calls {
		l.results <- int(C.host_call(l.host, c.op, c.data, C.size_t(c.size)))
	}
}

func (l *library) do(c call) (result int) {
	if l.calls == nil {
		result = int(C.host_call(l.host, c.op, c.data, C.size_t(c.size)))
	} else {
		l.calls <- c
		result = <-l.results
	}
	if l.host.log_size > 0 && l.log != nil {
		// A log that cannot be written is no reason to stop the game.
		_, _ = l.log.Write(unsafe.Slice((*byte)(unsafe.Pointer(&l.host.log[0])), l.host.log_size))
		l.host.log_size = 0
	}
	return result
}

func (l *library) doWith(op C.enum_host_op, data []byte) bool {
	return l.do(call{op, unsafe.Pointer(unsafe.SliceData(data)), len(data)}) != 0
}

func (l *library) callUnderWay() uint64 { return uint64(C.host_call_under_way(l.host)) }
func (l *library) failed() bool         { return C.host_fault(l.host) != 0 }

func (l *library) giveUp(waited time.Duration) {
	l.waited.CompareAndSwap(0, int64(waited))
	C.host_give_up(l.host)
}

func (l *library) failure() error {
	switch fault := C.host_fault(l.host); fault {
	case 0:
		return nil
	case C.HOST_HUNG:
		return coreFailure(fmt.Sprintf("hung, and was given up after %v", time.Duration(l.waited.Load())))
	case C.HOST_EXITED:
		return coreFailure("crashed (it tried to end the program)")
	default:
		return coreFailure(fmt.Sprintf("crashed (%v)", syscall.Signal(fault)))
	}
}

func (l *library) about() about {
	return about{
		name:       C.GoString(l.host.name),
		version:    strings.TrimSpace(C.GoString(l.host.version)),
		extensions: strings.Split(strings.ToLower(C.GoString(l.host.extensions)), "|"),
		needsPath:  bool(l.host.needs_path),
	}
}

// roomyPath is C.CString with zeros after it. FBNeo copies a whole buffer's
// worth from a path, however short that is.
func roomyPath(path string) *C.char {
	const longest = 4096
	return (*C.char)(C.CBytes(append([]byte(path), make([]byte, longest)...)))
}

func (l *library) load(g game) error {
	h := l.host
	h.rom_path, h.system_dir, h.save_dir = roomyPath(g.path), roomyPath(g.systemDir), roomyPath(g.saveDir)
	h.borrow_frame = C.bool(g.borrowFrame)
	for key, value := range g.options {
		k, v := C.CString(key), C.CString(value)
		C.host_choose(h, k, v)
		C.free(unsafe.Pointer(k))
		C.free(unsafe.Pointer(v))
	}
	if g.database != nil {
		path, release, err := memoryFile(g.database)
		if err != nil {
			return err
		}
		defer release()
		h.stand_in_for, h.stand_in = C.CString(g.systemDir+"/NstDatabase.xml"), C.CString(path)
	}
	// With nowhere to log, remarks are still gathered: they explain a refusal.
	l.log, h.log_level = g.log, logInfo
	if g.log == nil {
		defer func() { h.log_level = logNothing }()
	}
	l.do(call{op: C.HOST_START})
	if !l.doWith(C.HOST_LOAD, g.rom) {
		return cmp.Or(l.failure(), errors.New("the core refused it"))
	}
	return nil
}

func (l *library) remarks() string { return C.GoStringN(&l.host.log[0], C.int(l.host.log_size)) }

func (l *library) timing() timing {
	h := l.host
	t := timing{
		width:      int(min(max(h.base_width, 1), C.HOST_MAX_SIDE)),
		height:     int(min(max(h.base_height, 1), C.HOST_MAX_SIDE)),
		frameRate:  float64(h.frame_rate),
		sampleRate: float64(h.sample_rate),
	}
	if h.aspect > 0.1 && h.aspect < 10 {
		t.aspect = float64(h.aspect)
	}
	return t
}

func (l *library) retimed() bool {
	retimed := l.host.retimed
	l.host.retimed = false
	return bool(retimed)
}

func (l *library) declared() declaredQuirks { return declaredQuirks(l.host.quirks) }

func (l *library) options() map[string][]string {
	declared := map[string][]string{}
	for _, o := range l.host.options[:l.host.option_count] {
		if o.values != nil {
			declared[C.GoString(o.key)] = strings.Split(C.GoString(o.values), "|")
		}
	}
	return declared
}

func (l *library) ports() int { return int(l.host.declared_ports) }

func (l *library) connect(ports int, device uint) {
	l.host.ports = C.uint(ports)
	l.do(call{op: C.HOST_CONNECT, size: int(device)})
}

func (l *library) setClock(now time.Time) { l.host.now = C.int64_t(now.UnixMicro()) }

func (l *library) run(pads [pad.Players]pad.Buttons) bool {
	for p, held := range pads {
		l.host.pads[p] = C.uint16_t(held)
	}
	l.host.clock_read = false
	l.do(call{op: C.HOST_RUN})
	return bool(l.host.clock_read)
}

func (l *library) inputRead() bool               { return bool(l.host.input_read) }
func (l *library) reset()                        { l.do(call{op: C.HOST_RESET}) }
func (l *library) stateSize() int                { return l.do(call{op: C.HOST_STATE_SIZE}) }
func (l *library) serialize(state []byte) bool   { return l.doWith(C.HOST_SERIALIZE, state) }
func (l *library) unserialize(state []byte) bool { return l.doWith(C.HOST_UNSERIALIZE, state) }

func bytesOf(m C.struct_host_memory) []byte { return unsafe.Slice((*byte)(m.data), m.size) }

func (l *library) memory() memory {
	l.do(call{op: C.HOST_FIND_MEMORY})
	l.maps = l.maps[:0]
	for _, m := range l.host.maps[:l.host.map_count] {
		l.maps = append(l.maps, emu.Region{Address: uint64(m.address), Data: bytesOf(m)})
	}
	return memory{system: bytesOf(l.host.system_ram), save: bytesOf(l.host.save_ram), maps: l.maps}
}

func (l *library) frame() frame {
	c := &l.host.frame
	if c.pixels == nil {
		return frame{}
	}
	f := frame{width: int(c.width), height: int(c.height), pitch: int(c.pitch), format: pixelFormat(l.host.pixel_format)}
	f.pixels = unsafe.Slice((*byte)(c.pixels), (f.height-1)*f.pitch+f.width*f.format.size())
	return f
}

func (l *library) keepFrame() { C.host_keep_frame(l.host) }

func (l *library) forget() {
	l.host.frame.pixels, l.host.sample_count = nil, 0
	clear(l.host.pads[:])
}

func (l *library) sound() []int16 {
	return unsafe.Slice((*int16)(l.host.samples), l.host.sample_count)
}

// close leaves a core that has failed where it is, since its threads may still run.
func (l *library) close() error {
	l.do(call{op: C.HOST_STOP})
	l.stopWatching()
	err := l.failure()
	if err == nil {
		C.host_free(l.host)
	}
	l.host = nil
	if l.calls != nil {
		close(l.calls)
	}
	return err
}
