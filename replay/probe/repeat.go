package probe

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"github.com/reel/reel/emu"
)

// protocol changes whenever a request or a reply does.
const protocol = 1

// A request asks for runs, each on a new machine.
type request struct {
	Protocol int
	Runs     []run
}

// A run plays a take, from State if Restore is set and otherwise from power-on.
type run struct {
	Take    *take
	Restore bool
	State   []byte
}

// A result is what one run showed, and its last snapshot.
type result struct {
	Views []view
	State []byte
}

// Serve is the other end of [Options.SecondProcess]. It reads a request from in,
// plays it on new machines, and writes the reply to out, where nothing else may
// be written.
func Serve(ctx context.Context, newMachine func() (emu.Machine, error), in io.Reader, out io.Writer) error {
	var req request
	if err := gob.NewDecoder(in).Decode(&req); err != nil {
		return fmt.Errorf("reading the probe's request: %w", err)
	}
	if req.Protocol != protocol {
		return fmt.Errorf("the probe's request has version %d, and this program reads %d", req.Protocol, protocol)
	}
	var results []result
	for _, r := range req.Runs {
		if r.Take == nil || len(r.Take.Inputs) == 0 || len(r.Take.Marked) != len(r.Take.Inputs) {
			return errors.New("the probe's request is malformed")
		}
		err := withMachine(ctx, newMachine, func(s *subject) (err error) {
			s.state = r.State
			if r.Restore {
				err = s.restore(r.State, r.Take.First)
			} else {
				err = s.snapshot()
			}
			if err != nil {
				return err
			}
			views := []view{s.look(false, true)}
			for i := 1; i < len(r.Take.Inputs); i++ {
				v, err := s.frame(r.Take.Inputs[i], r.Take.Marked[i])
				if err != nil {
					return err
				}
				views = append(views, v)
			}
			results = append(results, result{views, s.state})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return gob.NewEncoder(out).Encode(results)
}

// testRepeat has other machines play the opening from power-on, the whole run
// from its start state, and the last stretch from its snapshot.
func (p *prober) testRepeat() error {
	runs := []run{
		{Take: p.opening},
		{Take: &p.whole, Restore: true, State: p.opening.states[0]},
		{Take: p.latest, Restore: true, State: p.latest.states[0]},
	}
	results, err := p.elsewhere(runs)
	if err != nil {
		return err
	}
	where := "in a second process"
	p.report.SecondProcess = p.SecondProcess != nil
	if !p.report.SecondProcess {
		where = "on a second machine"
		p.note("The run was repeated on a second machine in this process, not in a second process.")
	}
	failures := make([]string, len(runs))
	for i, r := range runs {
		for at := 0; at < len(r.Take.views) && failures[i] == ""; at++ {
			failures[i] = r.Take.compare(at, results[i].Views[at])
		}
		if failures[i] == "" {
			p.unstable.add(results[i].State, r.Take.states[len(r.Take.states)-1])
		} else if r.Restore {
			failures[i] = r.Take.restored(0, failures[i])
		}
	}
	powerOn, fromStart, fromLater := failures[0], failures[1], failures[2]
	if powerOn != "" && fromStart == "" {
		p.note("Two machines do not start alike (%s). That does no harm to a recording, which keeps its start state.", powerOn)
	} else {
		p.report.Repeat.add(because(where, powerOn))
	}
	p.report.Repeat.add(because(where, fromStart))
	if p.report.Repeat.Status == Pass {
		p.report.Restore.add(because(where, fromLater))
	}
	p.report.Unstable = p.unstable.summary(p.exact())
	return nil
}

func (p *prober) elsewhere(runs []run) ([]result, error) {
	var req, reply bytes.Buffer
	if err := gob.NewEncoder(&req).Encode(request{protocol, runs}); err != nil {
		return nil, err
	}
	if p.SecondProcess == nil {
		if err := Serve(p.ctx, p.newMachine, &req, &reply); err != nil {
			return nil, err
		}
	} else {
		out, err := p.SecondProcess(p.ctx, req.Bytes())
		if err != nil {
			return nil, fmt.Errorf("the second process failed: %w", err)
		}
		reply = *bytes.NewBuffer(out)
	}
	var results []result
	if err := gob.NewDecoder(&reply).Decode(&results); err != nil {
		return nil, fmt.Errorf("the second process's reply is not Serve's: %w", err)
	}
	for i, r := range runs {
		if len(results) != len(runs) || len(results[i].Views) != len(r.Take.views) {
			return nil, errors.New("the second process answered another request")
		}
	}
	return results, nil
}
