// Plays a recording from just before its mention, and synchronises the playhead and the transcript with it.

export function startPlayer() {
  const root = document.querySelector("[data-audio]");
  if (!root) return null;
  const offsetSeconds = Number(root.dataset.offset);
  const leadSeconds = Number(root.dataset.lead);
  const radiusSeconds = Number(root.dataset.radius);
  const audio = root.querySelector("audio");
  const waveform = root.querySelector("svg");
  const playhead = root.querySelector(".playhead");
  const timeLabel = root.querySelector("output");
  const words = [...document.querySelectorAll(".transcript [data-at]")];
  let pauseAt = Infinity;
  let animationFrameId;

  function startPlayback(fromSeconds) {
    if (fromSeconds !== undefined) audio.currentTime = Math.max(0, offsetSeconds + fromSeconds);
    pauseAt = fromSeconds < radiusSeconds ? offsetSeconds + radiusSeconds : Infinity;
    audio.play().catch(() => {}); // The browser may block autoplay; an unplayable file fires `error`.
  }

  function drawPosition() {
    const position = audio.currentTime - offsetSeconds;
    playhead.setAttribute("x", `${50 + (50 * position) / radiusSeconds}%`);
    timeLabel.value = `${position < 0 ? "−" : "+"}${Math.abs(position).toFixed(1)} s`;
    const currentWord = audio.paused ? null : words.findLast((word) => Number(word.dataset.at) <= position);
    for (const word of words) word.classList.toggle("spoken", word === currentWord);
    cancelAnimationFrame(animationFrameId);
    if (!audio.paused) animationFrameId = requestAnimationFrame(drawPosition);
  }

  audio.addEventListener("timeupdate", () => {
    if (audio.currentTime >= pauseAt) audio.pause();
    drawPosition();
  });
  const showError = () => (root.querySelector(".unplayable").hidden = false);
  audio.addEventListener("error", showError);
  if (audio.error) showError(); // Loading can fail before this module runs.
  root.querySelector(".replay").addEventListener("click", () => startPlayback(-leadSeconds));
  root.querySelector(".pause").addEventListener("click", () => (audio.paused ? startPlayback() : audio.pause()));
  waveform.addEventListener("click", (event) => {
    const box = waveform.getBoundingClientRect();
    startPlayback((((event.clientX - box.left) / box.width) * 2 - 1) * radiusSeconds);
  });
  for (const word of words) word.addEventListener("click", () => startPlayback(Number(word.dataset.at)));

  audio.controls = false;
  if (root.dataset.waveform) drawWaveform(root);
  if (audio.readyState) startPlayback(-leadSeconds);
  else audio.addEventListener("loadedmetadata", () => startPlayback(-leadSeconds), { once: true });
  return {
    stop() {
      audio.pause();
      audio.removeAttribute("src");
      audio.load();
    },
  };
}

async function drawWaveform(root) {
  const response = await fetch(root.dataset.waveform);
  const levels = response.ok ? await response.json() : [];
  if (!levels.length) return;
  const bars = levels.map((level, index) => {
    const halfHeight = 0.8 + 43 * level ** 0.7;
    return `M${((index + 0.5) * 1000) / levels.length} ${50 - halfHeight}v${2 * halfHeight}`;
  });
  root.querySelector(".wave").setAttribute("d", bars.join(""));
  root.querySelector(".word-marks").remove();
}
