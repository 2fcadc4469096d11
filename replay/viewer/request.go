package viewer

import "github.com/reel/reel/replay"

// A request is any message from the page. The manual says which types have which fields.
type request struct {
	Type     string       `json:"type"`
	ID       int64        `json:"id"`
	Branch   string       `json:"branch"`
	Identity string       `json:"identity"`
	Frame    replay.Frame `json:"frame"`

	// Of a seek.
	Live   bool         `json:"live"`
	Sound  bool         `json:"sound"`
	Recall replay.Frame `json:"recall"`
	Region int          `json:"region"`
	Offset int          `json:"offset"`

	// Of a job and its controls.
	Job     jobKind  `json:"job"`
	Buttons []string `json:"buttons"`
	Speed   float64  `json:"speed"`

	// Of a view, and of asks about branches and marks.
	View   view   `json:"view"`
	When   string `json:"when"`
	Name   string `json:"name"`
	Note   string `json:"note"`
	Whole  bool   `json:"whole"`
	Pinned bool   `json:"pinned"`

	// Of asks about a draft's entries.
	First  replay.Frame `json:"first"`
	Last   replay.Frame `json:"last"`
	Player int          `json:"player"`
	Button string       `json:"button"`
	Held   bool         `json:"held"`
	Joins  bool         `json:"joins"`

	draft replay.EditDraft // the tab's of that identity, when the request came
}
