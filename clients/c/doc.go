// Package c has no Go in it but the tests of reel.h, the flight recorder for C and C++ engines.
// See docs/c.md.
package c
