// Plays a recording from the turn or the time that is clicked on its timeline.

const SCROLL_MARGIN_PIXELS = 40;

function pauseOtherPlayers(activeAudio) {
  for (const audio of document.querySelectorAll("audio")) {
    if (audio !== activeAudio) audio.pause();
  }
}

function attachPlayer(recording) {
  const audio = recording.querySelector("audio");
  if (!audio) return;
  const viewport = recording.querySelector(".viewport");
  const lanes = recording.querySelector(".lanes");
  const playhead = recording.querySelector(".playhead");
  const durationSeconds = Number(lanes.dataset.seconds);
  let stopSeconds = Infinity;

  function updatePlayhead() {
    if (audio.currentTime >= stopSeconds) audio.pause();
    const offset = (audio.currentTime / durationSeconds) * lanes.clientWidth;
    playhead.style.left = `${offset}px`;
    const isVisible = offset >= viewport.scrollLeft && offset <= viewport.scrollLeft + viewport.clientWidth;
    if (!isVisible) viewport.scrollLeft = offset - SCROLL_MARGIN_PIXELS;
    if (!audio.paused) requestAnimationFrame(updatePlayhead);
  }

  function playRange(startSeconds, endSeconds) {
    audio.currentTime = startSeconds;
    stopSeconds = endSeconds;
    audio.play();
  }

  audio.addEventListener("play", () => {
    pauseOtherPlayers(audio);
    updatePlayhead();
  });
  audio.addEventListener("pause", () => {
    if (audio.paused) stopSeconds = Infinity;
  });
  audio.addEventListener("seeked", () => {
    if (audio.paused) updatePlayhead();
  });
  recording.addEventListener("click", (event) => {
    const turn = event.target.closest("[data-start]");
    if (turn) {
      playRange(Number(turn.dataset.start), Number(turn.dataset.end));
    } else if (event.target.closest(".lanes")) {
      const fraction = (event.clientX - lanes.getBoundingClientRect().left) / lanes.clientWidth;
      playRange(fraction * durationSeconds, Infinity);
    }
  });
}

addEventListener("DOMContentLoaded", () => document.querySelectorAll(".recording").forEach(attachPlayer));
