//go:build linux || darwin || freebsd

package folder

import "golang.org/x/sys/unix"

func deviceSize(dir string) (int64, error) {
	var st unix.Statfs_t
	err := unix.Statfs(dir, &st)
	return int64(st.Blocks) * int64(st.Bsize), err //nolint:unconvert // the types vary by system
}
