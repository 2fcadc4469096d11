package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/reel/reel/internal/app/statefile"
)

// CorporaOptions say how to measure folders of states.
type CorporaOptions struct {
	// Program is the path of replay-probe. It is timed as a whole process, as the peers are.
	Program string
	// Peers are some of those that [Peers] names.
	Peers    []string
	Progress Progress
}

// A CorporaReport says how reel and its peers did on folders of states.
type CorporaReport struct {
	Corpora []CorpusReport `json:"corpora"`
	// MeanSizeToGit is the geometric mean of the corpora's SizeToGit.
	MeanSizeToGit float64 `json:"mean_size_to_git,omitempty"`
	// MeanSizeToXZ is that of their SizeToXZ.
	MeanSizeToXZ float64 `json:"mean_size_to_xz,omitempty"`
	// Versions are those of the peers that ran, and Skipped says why others did not.
	Versions []string `json:"versions"`
	Skipped  []string `json:"skipped"`
}

// A CorpusReport is about one corpus. A ratio is 0 if its peer was not run.
type CorpusReport struct {
	Name   string `json:"name"`
	States int    `json:"states"`
	Bytes  int64  `json:"bytes"`
	Rows   []Row  `json:"rows"`
	// Sizes after an import and after a repack, over that after git gc --aggressive.
	ImportedSizeToGit float64 `json:"imported_size_to_git,omitempty"`
	SizeToGit         float64 `json:"size_to_git,omitempty"`
	// SizeToXZ is the size after a repack over that of one xz -9 stream.
	SizeToXZ float64 `json:"size_to_xz,omitempty"`
	// How many times as fast an import is as restic backup, and a repack as git gc --aggressive.
	ImportSpeedup float64 `json:"import_speedup,omitempty"`
	RepackSpeedup float64 `json:"repack_speedup,omitempty"`
}

// A Row is one command: the size that it left, and the time that it took.
type Row struct {
	Name    string  `json:"name"`
	Bytes   int64   `json:"bytes"`
	Seconds Seconds `json:"seconds"`
}

// Corpora measures folders, each of which is a corpus or holds several. It
// fails unless reel gives every state back. A peer that is missing or fails is skipped.
func Corpora(ctx context.Context, folders []string, o CorporaOptions) (CorporaReport, error) {
	r := CorporaReport{Versions: []string{}, Skipped: []string{}}
	var corpora []corpus
	for _, folder := range folders {
		found, err := findCorpora(folder)
		if err != nil {
			return r, err
		}
		corpora = append(corpora, found...)
	}
	installed, err := r.findPeers(ctx, o.Peers)
	if err != nil {
		return r, err
	}
	for _, c := range corpora {
		if err := inTemp(func(temp string) error { return r.measure(ctx, c, installed, temp, o) }); err != nil {
			return r, fmt.Errorf("measure %s: %w", c.dir, err)
		}
	}
	r.MeanSizeToGit = r.mean(func(c CorpusReport) float64 { return c.SizeToGit })
	r.MeanSizeToXZ = r.mean(func(c CorpusReport) float64 { return c.SizeToXZ })
	return r, nil
}

// mean returns the geometric mean of a ratio, or 0 unless every corpus has it.
func (r *CorporaReport) mean(of func(CorpusReport) float64) float64 {
	var ratios []float64
	for _, c := range r.Corpora {
		ratios = append(ratios, of(c))
	}
	if len(ratios) == 0 || slices.Contains(ratios, 0) {
		return 0
	}
	return geometricMean(ratios)
}

func (r *CorporaReport) findPeers(ctx context.Context, names []string) (installed []string, err error) {
	err = inTemp(func(temp string) error {
		for _, name := range Peers() {
			if !slices.Contains(names, name) {
				continue
			}
			t := trial{ctx: ctx, program: name, states: temp, home: temp}
			if _, err := exec.LookPath(name); err != nil {
				r.Skipped = append(r.Skipped, name+": it is not installed")
				continue
			}
			version := t.version(peers[name].version)
			if t.err != nil {
				r.Skipped = append(r.Skipped, t.err.Error())
			} else {
				r.Versions, installed = append(r.Versions, version), append(installed, name)
			}
		}
		return ctx.Err()
	})
	return installed, err
}

func (r *CorporaReport) measure(ctx context.Context, c corpus, installed []string, temp string, o CorporaOptions) error {
	report := CorpusReport{Name: filepath.Base(c.dir)}
	// Reading the states first puts them in the system's cache for all alike.
	o.Progress.tell(report.Name + ": " + rowPlain)
	plain, err := report.plain(ctx, c)
	if err != nil {
		return err
	}
	states, err := c.alone(temp)
	if err != nil {
		return err
	}
	try := func(name, program string, measure func(*trial)) ([]Row, error) {
		o.Progress.tell(report.Name + ": " + name)
		dir := filepath.Join(temp, name)
		t := trial{ctx: ctx, program: program, corpus: c, states: states, home: filepath.Join(dir, "home"), repo: filepath.Join(dir, "repo")}
		if err := os.MkdirAll(t.home, 0o700); err != nil {
			return nil, err
		}
		measure(&t)
		return t.rows, cmp.Or(t.err, os.RemoveAll(dir))
	}
	if report.Rows, err = try("reel", o.Program, (*trial).reel); err != nil {
		return err
	}
	report.Rows = append(report.Rows, plain)
	for _, name := range installed {
		rows, err := try(name, name, peers[name].measure)
		if err == nil {
			report.Rows = append(report.Rows, rows...)
		} else {
			r.Skipped = append(r.Skipped, fmt.Sprintf("%s on %s: %v", name, report.Name, err))
		}
	}
	report.compare()
	r.Corpora = append(r.Corpora, report)
	return ctx.Err()
}

// plain counts the states, and gives them to the plain recorder.
func (r *CorpusReport) plain(ctx context.Context, c corpus) (Row, error) {
	p, err := newPlainRecorder()
	if err != nil {
		return Row{}, err
	}
	took, err := timed(func() (err error) {
		var state []byte
		for _, set := range c.sets {
			p.restart()
			for _, s := range set.States {
				state, _, err = statefile.ReadInto(state[:0], filepath.Join(set.Dir, s.Name))
				if err != nil || ctx.Err() != nil {
					return cmp.Or(err, ctx.Err())
				}
				p.add(state)
				r.States, r.Bytes = r.States+1, r.Bytes+int64(len(state))
			}
		}
		return nil
	})
	return Row{rowPlain, p.bytes, took}, err
}

func (r *CorpusReport) compare() {
	rows := map[string]Row{}
	for _, row := range r.Rows {
		rows[row.Name] = row
	}
	imported, repacked, git := rows[rowImport], rows[rowRepack], rows[rowAggressive]
	r.ImportedSizeToGit, r.SizeToGit = ratio(imported.Bytes, git.Bytes), ratio(repacked.Bytes, git.Bytes)
	r.SizeToXZ = ratio(repacked.Bytes, rows[rowXZ].Bytes)
	r.ImportSpeedup, r.RepackSpeedup = ratio(rows[rowRestic].Seconds, imported.Seconds), ratio(git.Seconds, repacked.Seconds)
}
