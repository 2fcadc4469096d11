//go:build !race

package replay_test

const crashStride = 1
