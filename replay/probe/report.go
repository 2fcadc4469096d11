package probe

// A Report is what a probe found.
type Report struct {
	Machine string `json:"machine"`
	Version string `json:"version"`
	Seed    uint64 `json:"seed"`
	// Compared names what was compared on every frame: any of "ram", "checksum"
	// and "picture", or else "snapshot", which is compared only where one is taken.
	Compared []string `json:"compared"`

	// Exact says that plain play replays exactly: Repeat and Restore both passed.
	Exact bool `json:"exact"`
	// Repeat is whether the same inputs give the same run on another machine.
	// SecondProcess says whether that was in another process.
	Repeat        Finding `json:"repeat"`
	SecondProcess bool    `json:"second_process"`
	// Restore is whether restoring a snapshot and replaying equals straight play.
	Restore Finding `json:"restore"`

	// Resets is whether that still holds with resets and power cycles in the input.
	Resets Finding `json:"resets"`
	// Snapshots is whether taking a snapshot leaves the run unchanged. Failing
	// does no harm to a machine whose Info says SnapshotDisturbs.
	Snapshots Finding `json:"snapshots"`
	// Clock is whether a pause in wall time leaves the run unchanged.
	Clock Finding `json:"clock"`
	// Rollback is whether rolling back and running again on every frame does.
	Rollback Finding `json:"rollback"`

	Unstable Unstable `json:"unstable"`
	Figures  Figures  `json:"figures"`
	// Notes say what weakens the findings, and what to change.
	Notes []string `json:"notes"`
}

// A Status is how a test came out.
type Status string

// The ways in which a test comes out.
const (
	Pass    Status = "pass"
	Fail    Status = "fail"
	Skipped Status = "skipped" // it does not apply, or another fault would hide the answer
)

// A Finding is the outcome of one test.
type Finding struct {
	Status   Status `json:"status"`
	Trials   int    `json:"trials"`
	Failures int    `json:"failures"`
	// Detail describes the first failure, or says why the test was skipped.
	Detail string `json:"detail"`
}

// add counts a trial, which failed unless failure is empty.
func (f *Finding) add(failure string) {
	f.Trials++
	if failure != "" {
		f.Failures++
		if f.Failures == 1 {
			f.Status, f.Detail = Fail, failure
		}
	} else if f.Failures == 0 {
		f.Status = Pass
	}
}

func skipped(why string) Finding { return Finding{Status: Skipped, Detail: why} }

// Unstable describes the bytes of a snapshot that differed between two runs
// which looked the same until then.
type Unstable struct {
	// Bytes counts the offsets that ever differed.
	Bytes int `json:"bytes"`
	// Ranges are the first few runs of them.
	Ranges []Range `json:"ranges"`
	// Harmless says that there were some, and that playing on from such
	// snapshots never made a difference.
	Harmless bool `json:"harmless"`
}

// A Range is Length bytes at Offset.
type Range struct {
	Offset int `json:"offset"`
	Length int `json:"length"`
}

// Figures come from recording random play into a temporary store, and seeking in it.
type Figures struct {
	// Frames is the length of that recording, and KeyframeEvery its spacing.
	Frames        int `json:"frames"`
	KeyframeEvery int `json:"keyframe_every"`
	// FramesPerSecond is how fast the machine was recorded.
	FramesPerSecond float64 `json:"frames_per_second"`
	// StateBytes is the size of the largest snapshot.
	StateBytes int `json:"state_bytes"`
	// KeyframeBytes is what one more keyframe adds to the store, on average.
	KeyframeBytes int64 `json:"keyframe_bytes"`
	// KeyframeMillis is the median time for which a keyframe holds up the game.
	KeyframeMillis float64 `json:"keyframe_ms"`
	// BytesPerHour is the size of an hour's recording at that rate, before any thinning.
	BytesPerHour int64 `json:"bytes_per_hour"`
	// SeekMillis and WorstSeekMillis are the median and the longest of the
	// seeks to random frames, the machine's part included.
	SeekMillis      float64 `json:"seek_ms"`
	WorstSeekMillis float64 `json:"worst_seek_ms"`
}
