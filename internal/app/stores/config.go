package stores

import (
	"context"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// CapKey is the key of the setting for the most that the store may take.
const CapKey = "cap"

// A Config is the settings that users choose.
type Config struct {
	// Cap is in bytes, and nil if there is none.
	Cap *int64 `json:"cap"`
	// Remotes are addresses, by name.
	Remotes map[string]string `json:"remotes"`
}

// CapOrNil returns a cap as results give it: nil for [replay.NoCap].
func CapOrNil(bytes int64) *int64 {
	if bytes == replay.NoCap {
		return nil
	}
	return &bytes
}

// Values returns each setting by its key, in a form that [Opener.Set] takes.
func (c Config) Values() map[string]string {
	values := map[string]string{CapKey: exactSize(replay.NoCap)}
	if c.Cap != nil {
		values[CapKey] = exactSize(*c.Cap)
	}
	for name, address := range c.Remotes {
		values[RemotePrefix+name] = address
	}
	return values
}

// exactSize returns a cap in a form that sets the same cap.
func exactSize(bytes int64) string {
	again, _ := spec.ParseCap(spec.Size(bytes))
	if again == bytes {
		return spec.Size(bytes)
	}
	return strconv.FormatInt(bytes, 10)
}

// CheckKey fails unless there can be a setting with that key.
func CheckKey(key string) error {
	name, isRemote := strings.CutPrefix(key, RemotePrefix)
	switch {
	case key != CapKey && !isRemote:
		return fault.Usagef("there is no setting %.40q: the keys are cap and remote.NAME", key)
	case isRemote && !isRemoteName(name):
		return fault.Usagef("a remote's name is up to 64 letters, digits, dots, hyphens and underscores")
	}
	return nil
}

// Config reads the store's settings.
func (o Opener) Config(ctx context.Context) (Config, error) {
	s, err := o.Open(ctx)
	if err != nil {
		return Config{}, err
	}
	defer s.Close()
	return configOf(ctx, s)
}

func configOf(ctx context.Context, s *replay.Store) (Config, error) {
	settings, err := s.Settings(ctx, RemotePrefix)
	if err != nil {
		return Config{}, err
	}
	config := Config{CapOrNil(s.Cap()), map[string]string{}}
	for key, address := range settings {
		config.Remotes[strings.TrimPrefix(key, RemotePrefix)] = address
	}
	return config, nil
}

// Set durably changes one setting, or removes it for the value "none", and
// returns them all. It makes the store if there is none.
func (o Opener) Set(ctx context.Context, key, value string) (Config, error) {
	if err := CheckKey(key); err != nil {
		return Config{}, err
	}
	if key == CapKey {
		return o.setCap(ctx, value)
	}
	address, err := remoteToKeep(value)
	if err != nil {
		return Config{}, err
	}
	s, err := o.Create(ctx)
	if err != nil {
		return Config{}, err
	}
	defer s.Close()
	if err := s.SetSetting(ctx, key, address); err != nil {
		return Config{}, err
	}
	return configOf(ctx, s)
}

func (o Opener) setCap(ctx context.Context, value string) (Config, error) {
	bytes, err := spec.ParseCap(value)
	if err != nil {
		return Config{}, fault.Usage(err)
	}
	s, err := o.openAt(ctx, o.Address(), o.Chosen, replay.Options{Create: true, Cap: bytes})
	if err != nil {
		return Config{}, err
	}
	defer s.Close()
	was := s.Cap()
	if err := s.SetCap(ctx, bytes); err != nil {
		return Config{}, err
	}
	lowered := bytes != replay.NoCap && (was == replay.NoCap || bytes < was)
	if lowered {
		usage, err := s.Usage(ctx)
		if err == nil && usage.Bytes > bytes {
			o.Listener.Warnf("the store takes %s, so the next record or gc will free space; gc --dry-run says how, and pin protects a recording", spec.Size(usage.Bytes))
		}
	}
	return configOf(ctx, s)
}
