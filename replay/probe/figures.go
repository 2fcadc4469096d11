package probe

func (p *prober) measure() error { return nil }
