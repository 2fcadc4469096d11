//go:build race

package replay_test

// crashStride is how many file operations apart the crash tests strike. The race
// detector makes them twenty times slower, so with it they take a sample, and
// make test runs them again without.
const crashStride = 7
