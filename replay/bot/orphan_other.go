//go:build unix && !linux

package bot

import "syscall"

// dieWithParent does nothing here: an orphaned bot sees only the end of its input.
func dieWithParent(*syscall.SysProcAttr) {}
