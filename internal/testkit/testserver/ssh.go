package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/reel/reel/internal/testkit/needs"
)

// An SSHServer is a running sshd that lets the current user in.
type SSHServer struct {
	// Env sets $REEL_SSH to an ssh for which every host's name means this server.
	Env Env
	// Home is the far side's $HOME, and where its commands start.
	Home string
	Port int
}

// SSH starts sshd. Far commands get this process's $PATH, and farEnv, whose
// entries are KEY=VALUE.
func SSH(tb testing.TB, farEnv ...string) *SSHServer {
	tb.Helper()
	const install = "apt-get install openssh-server openssh-client"
	if runtime.GOOS == "windows" {
		tb.Skip("the test's sshd needs a Unix shell")
	}
	ssh, keygen := needs.Program(tb, "ssh", install), needs.Program(tb, "ssh-keygen", install)
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		sshd = needs.Program(tb, "/usr/sbin/sshd", install)
	}
	if runtime.GOOS == "linux" && os.Geteuid() == 0 {
		// Root's sshd needs this, and only the system's service makes it.
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			tb.Fatal(err)
		}
	}
	dir := shortTempDir(tb)
	s := &SSHServer{Home: filepath.Join(dir, "home")}
	if err := os.Mkdir(s.Home, 0o700); err != nil {
		tb.Fatal(err)
	}
	for _, key := range []string{"host", "user"} {
		if out, err := exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", filepath.Join(dir, key)).CombinedOutput(); err != nil {
			tb.Fatalf("ssh-keygen: %v: %s", err, out)
		}
	}
	setEnv := ""
	for _, pair := range append(farEnv[:len(farEnv):len(farEnv)], "HOME="+s.Home, "PATH="+os.Getenv("PATH")) {
		setEnv += fmt.Sprintf(" %q", pair) // the first value of a key wins
	}
	run(tb, dir, func() *exec.Cmd {
		s.Port = FreePort(tb)
		writeFile(tb, filepath.Join(dir, "sshd_config"), fmt.Sprintf(serverConfig, dir, s.Port, setEnv))
		return exec.Command(sshd, "-D", "-e", "-f", filepath.Join(dir, "sshd_config"))
	}, func(log string) bool { return strings.Contains(log, "Server listening") })

	hostKey, err := os.ReadFile(filepath.Join(dir, "host.pub"))
	if err != nil {
		tb.Fatal(err)
	}
	writeFile(tb, filepath.Join(dir, "known_hosts"), "test-server "+string(hostKey))
	writeFile(tb, filepath.Join(dir, "ssh_config"), fmt.Sprintf(clientConfig, dir, s.Port))
	s.Env = Env{fmt.Sprintf("REEL_SSH='%s' -F '%s/ssh_config'", ssh, dir)}
	return s
}

const serverConfig = `ListenAddress 127.0.0.1:%[2]d
HostKey "%[1]s/host"
AuthorizedKeysFile "%[1]s/user.pub"
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
DisableForwarding yes
MaxStartups 100
SetEnv%[3]s
ForceCommand cd && exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"
`

const clientConfig = `HostName 127.0.0.1
Port %[2]d
HostKeyAlias test-server
UserKnownHostsFile "%[1]s/known_hosts"
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
UpdateHostKeys no
IdentityFile "%[1]s/user"
IdentitiesOnly yes
IdentityAgent none
BatchMode yes
KexAlgorithms curve25519-sha256
`
