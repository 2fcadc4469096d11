package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by make dist.
var release string

// version describes this build. The go command stamps the module's version,
// which in a checkout names the commit.
func version() string {
	number, cores := "(devel)", "without"
	info, ok := debug.ReadBuildInfo()
	if ok {
		if info.Main.Version != "" {
			number = info.Main.Version
		}
		for _, s := range info.Settings {
			if s.Key == "CGO_ENABLED" && s.Value == "1" && (runtime.GOOS == "linux" || runtime.GOOS == "darwin") {
				cores = "with"
			}
		}
	}
	return fmt.Sprintf("%s (%s, %s/%s, %s libretro)", cmp.Or(release, number), runtime.Version(), runtime.GOOS, runtime.GOARCH, cores)
}
