//go:build !linux && !darwin && !freebsd && !windows

package folder

import "errors"

func deviceSize(string) (int64, error) { return 0, errors.ErrUnsupported }
