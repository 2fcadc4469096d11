// Package playback learns what a machine does not tell of a frame, by playing
// more: whether the frame lagged, and the picture of an imported state. It also
// words playing time.
package playback
