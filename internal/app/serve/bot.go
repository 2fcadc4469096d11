package serve

import (
	"io"
	"os"
	"strings"
	"sync"

	"github.com/reel/reel/internal/storage/tail"
	"github.com/reel/reel/replay/bot"
)

// A bot's last words are so many lines of its standard error, within so many bytes.
const lastLines, lastBytes = 12, 2 << 10

// A processBot is all that a bot which is a command line can do.
type processBot interface {
	bot.Bot
	bot.Saver
	io.Closer
}

// An overheardBot lets the page show what its process printed last, which otherwise only the terminal sees.
type overheardBot struct {
	processBot
	terminal io.Writer

	mu   sync.Mutex
	said tail.Buffer
}

func (o Options) newBot() bot.Bot {
	choice := o.Bot
	overheard := &overheardBot{terminal: choice.Command.Stderr, said: tail.Buffer{Limit: lastBytes}}
	if overheard.terminal == nil {
		overheard.terminal = os.Stderr
	}
	choice.Command.Stderr = overheard
	b := choice.New()
	process, ok := b.(processBot)
	if !ok {
		return b
	}
	overheard.processBot = process
	return overheard
}

func (b *overheardBot) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, _ = b.terminal.Write(p) // a terminal that has gone must not stop the bot
	return b.said.Write(p)
}

// LastWords is the method that [viewer.Options.Bot] speaks of.
func (b *overheardBot) LastWords() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := strings.Split(strings.TrimSpace(b.said.String()), "\n")
	return strings.Join(lines[max(0, len(lines)-lastLines):], "\n")
}
