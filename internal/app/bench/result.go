package bench

import "runtime"

// A Result is one of the reports, with the host on which it was measured.
type Result struct {
	System     string `json:"system"`
	Processors int    `json:"processors"`
	*CorporaReport
	*MachineReport
	Search *SearchReport `json:"search,omitempty"`
}

// NewResult describes this host, and has no report yet.
func NewResult() Result {
	return Result{System: runtime.GOOS + "/" + runtime.GOARCH, Processors: runtime.GOMAXPROCS(0)}
}
