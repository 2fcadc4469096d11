package replay

import (
	"context"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// Settings returns what [Store.SetSetting] has kept under keys that start with prefix.
func (s *Store) Settings(ctx context.Context, prefix string) (settings map[string]string, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) error {
		settings = map[string]string{}
		for ref, err := range refs.List(ctx, s.objects, root, schema.SettingRefs+prefix) {
			if err != nil {
				return err
			}
			value, err := schema.ReadBlob(ctx, s.objects, ref.ID)
			if err != nil {
				return err
			}
			settings[ref.Name[len(schema.SettingRefs):]] = string(value)
		}
		return nil
	})
	return settings, err
}

// SetSetting durably keeps a small value for a program that uses the store,
// such as the address of a remote. An empty value removes the key. Settings are
// not synced.
func (s *Store) SetSetting(ctx context.Context, key, value string) error {
	return s.updateEvenIfFull(ctx, func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		old, err := refs.Get(ctx, tx, root, schema.SettingRefs+key)
		var id objects.ID
		if err == nil && value != "" {
			id, err = schema.PutBlob(ctx, tx, []byte(value))
		}
		if id != old {
			c.set(schema.SettingRefs+key, old, id)
		}
		return err
	})
}
