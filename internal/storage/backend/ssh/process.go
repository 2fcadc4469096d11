package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/reel/reel/internal/storage/backend/peer"
	"github.com/reel/reel/internal/storage/tail"
)

const (
	// promptTime is how long a user at a terminal has for ssh's questions.
	promptTime = 2 * time.Minute
	// grace is how long ssh has to end by itself.
	grace = 3 * time.Second
)

// A process is a running ssh.
type process struct {
	host    string
	cmd     *exec.Cmd
	in, out *os.File
	stderr  tail.Buffer // not to be read before exited is closed
	exited  chan struct{}
}

func dial(ctx context.Context, a Address) (*conn, error) {
	timeout, err := peer.Timeout()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	patience := timeout
	if os.Getenv(peer.TimeoutVar) == "" && term.IsTerminal(int(os.Stderr.Fd())) {
		patience = promptTime
	}
	p := &process{host: a.Host, cmd: command(a.arguments()), stderr: tail.Buffer{Limit: 500}, exited: make(chan struct{})}
	if err := p.start(); err != nil {
		// Not wrapped: fs.ErrNotExist would say that there is no store.
		return nil, fmt.Errorf("cannot run the ssh program (install an OpenSSH client, or name one in $REEL_SSH): %s", err.Error())
	}
	return connect(ctx, newLink(context.Background(), p.out, p.in, patience, timeout), a.Host, p.shut)
}

// compound matches a shell command that "exec" cannot be put before.
var compound = regexp.MustCompile(`^\s*\w+=|[;&|(\n]`)

// openSSH matches a command that runs a program named ssh.
var openSSH = regexp.MustCompile(`^(\w+=\S*\s+)*('([^']*[/\\])?ssh(\.exe)?'|"([^"]*[/\\])?ssh(\.exe)?"|(\S*[/\\])?ssh(\.exe)?)(\s|$)`)

// plainPipe turns off what a user's ssh_config may have for interactive sessions, as scp does.
// Another program, or a wrapper, may not know these options.
var plainPipe = []string{"-oRequestTTY=no", "-oRemoteCommand=none", "-oPermitLocalCommand=no", "-oClearAllForwardings=yes"}

// command returns the user's ssh command with args added.
func command(args []string) *exec.Cmd {
	line := cmp.Or(strings.TrimSpace(os.Getenv("REEL_SSH")), "ssh")
	_, err := exec.LookPath(line)
	if openSSH.MatchString(line) || err == nil && openSSH.MatchString(filepath.Base(line)) {
		args = slices.Concat(plainPipe, args)
	}
	if err == nil {
		return exec.Command(line, args...)
	}
	if _, err := exec.LookPath("sh"); err != nil || !strings.ContainsAny(line, "|&;<>()$`\\\"'*?[#~=\n") {
		words := strings.Fields(line)
		return exec.Command(words[0], append(words[1:], args...)...)
	}
	if !compound.MatchString(line) {
		line = "exec " + line // so that a kill reaches ssh itself
	}
	return exec.Command("sh", append([]string{"-c", line + ` "$@"`, "REEL_SSH"}, args...)...)
}

func (p *process) start() error {
	// With pipes of our own, Wait cannot close one that still has bytes to read.
	stdin, in, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, in.Close())
	}
	defer stdout.Close()
	p.in, p.out = in, out
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, &p.stderr
	p.cmd.WaitDelay = time.Second // a ControlPersist master may keep stderr open
	if err := p.cmd.Start(); err != nil {
		return errors.Join(err, in.Close(), out.Close())
	}
	go func() {
		_ = p.cmd.Wait() // shut reads the status
		close(p.exited)
	}()
	return nil
}

// shut ends ssh, and explains cause with the help of what ssh said.
func (p *process) shut(cause error, greeted bool) error {
	left := errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF)
	_ = p.in.Close()
	if left || errors.Is(cause, errClosed) {
		go func() { _, _ = io.Copy(io.Discard, p.out) }()
		select {
		case <-p.exited:
		case <-time.After(grace):
		}
	}
	_ = p.cmd.Process.Kill()
	<-p.exited
	_ = p.out.Close()

	said := peer.Printable(p.stderr.String())
	var banner bannerError
	switch {
	case errors.As(cause, &banner):
		return fmt.Errorf("%s: %w: a shell start-up file or a banner there prints to standard output, and must not when ssh runs a command", p.host, cause)
	case !left && (said == "" || !errors.Is(cause, errSilent)):
		return fmt.Errorf("%s: %w", p.host, cause)
	case !left:
		return fmt.Errorf("%s: %w: %s", p.host, cause, said)
	case greeted:
		return fmt.Errorf("%s: the connection was lost: %s", p.host, cmp.Or(said, p.cmd.ProcessState.String()))
	}
	return fmt.Errorf("%s: %s: %s", p.host, diagnose(p.cmd.ProcessState.ExitCode(), said), cmp.Or(said, p.cmd.ProcessState.String()))
}

// diagnose names the reason why ssh ended before the far side's greeting.
func diagnose(status int, said string) string {
	has := func(text string) bool { return strings.Contains(said, text) }
	const sshFailed, notRunnable, notFound = 255, 126, 127
	switch {
	case status == sshFailed && has("Connection refused"):
		return "the connection was refused"
	case status == sshFailed && has("Host key verification failed"):
		return "the host's key is unknown or has changed"
	case status == sshFailed && (has("Permission denied") || has("authentication failures")):
		return "authentication failed"
	case status == sshFailed:
		return "ssh could not connect"
	case (status == notFound || status == notRunnable) && has("REEL_SSH:"):
		return "cannot run the ssh program that $REEL_SSH names"
	case status == notFound || status == notRunnable || has("Command not found") || has("is not recognized"):
		return fmt.Sprintf("there is no %s to run on the far side (install it there, or give its path in $REEL_SSH_PROGRAM)", path.Base(farProgram()))
	}
	return "the far side could not serve the store"
}
