package spec

// ShortHex cuts hexadecimal digits to a length that fits in a line.
func ShortHex(digits string) string {
	if len(digits) > 16 {
		return digits[:16] + "..."
	}
	return digits
}
