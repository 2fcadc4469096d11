package schema

// RecordingRef returns the name of a recording's ref, such as "run/". It is a prefix
// of the refs of its branches, so they all sort together.
func RecordingRef(recording string) string { return recording + "/" }

// Ref returns the name of the branch's ref, such as "run/root".
func (n Name) Ref() string { return RecordingRef(n.Recording) + n.Branch }

// IdentityRef finds a recording by identity. The recording's name follows it.
func IdentityRef(id Identity) string { return IdentityRefs + id.String() + "/" }

// The refs that belong to the store itself, or their prefixes.
const (
	IdentityRefs  = ".id/"
	RemovalRefs   = ".removed/"
	TombstoneRefs = ".gone/"
	SettingRefs   = ".setting/"
	EvictionsRef  = ".evictions"
)

// IsStoreRef reports whether a ref belongs to the store itself: it starts with a
// dot, which no recording's name can, and a letter.
func IsStoreRef(ref string) bool {
	return len(ref) > 1 && ref[0] == '.' && 'a' <= ref[1] && ref[1] <= 'z'
}
