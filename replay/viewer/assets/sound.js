// Plays the samples that come with frames, end to end.

const lead = 0.06, maxLead = 0.25; // seconds that are queued

export function playSound(deck, signal) {
  let context, next = 0;
  signal.addEventListener("abort", () => context?.close());
  deck.on("frame", () => {
    const {samples, sound_rate: rate} = deck.shown, length = samples.length >> 1;
    // Browsers allow no sound until the page has been used.
    if (!length || deck.muted || navigator.userActivation?.hasBeenActive === false) return;
    // At the machine's own rate the pieces join without clicks, and are resampled as one stream.
    const sampleRate = Math.round(Math.max(8000, Math.min(rate, 96000)));
    if (context?.sampleRate !== sampleRate) {
      context?.close();
      context = new AudioContext({sampleRate});
      next = 0;
    }
    if (context.state === "suspended") context.resume().catch(() => {}); // closed meanwhile
    if (next < context.currentTime) next = Math.ceil((context.currentTime + lead) * sampleRate) / sampleRate;
    if (next > context.currentTime + maxLead) return;

    const stride = Math.abs(rate - sampleRate) < 1 ? 1 : rate / sampleRate;
    const buffer = context.createBuffer(2, Math.ceil(length / stride), sampleRate);
    for (const channel of [0, 1]) {
      const out = buffer.getChannelData(channel);
      for (let i = 0; i < out.length; i++) out[i] = samples[2 * Math.floor(i * stride) + channel] / 32768;
    }
    const source = new AudioBufferSourceNode(context, {buffer});
    source.connect(context.destination);
    source.start(next);
    next += buffer.duration;
  });
}
