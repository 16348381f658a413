"use strict";
const find = (selector) => document.querySelector(selector);
const { length, sources } = JSON.parse(find("#data").textContent);
const player = find("audio");
const canvas = find("canvas");
const AXIS = 20, PICTURE = 140, LANE = 22, GUTTER = 130, RADIUS = 115, SHORTEST_VIEW = 4;
const everything = { rank: "all", pieces: [[0, length]] };
const view = { start: 0, length };
const addresses = new Map();
let heard = everything;

// A source's audio is its pieces of the recording, joined end to end.
function toPlayerTime(time) {
  const before = heard.pieces.map(([start, end]) => Math.min(Math.max(time, start), end) - start);
  return before.reduce((sum, seconds) => sum + seconds, 0);
}

function now() {
  let left = player.currentTime;
  for (const [start, end] of heard.pieces) {
    if (left < end - start - 0.001) return start + left;
    left -= end - start;
  }
  return heard.pieces.at(-1)[1];
}

function address(source) {
  if (!addresses.has(source)) {
    const text = atob(find(`#sound-${source.rank}`).textContent);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    addresses.set(source, URL.createObjectURL(new Blob([bytes], { type: "audio/webm" })));
  }
  return addresses.get(source);
}

function hear(source) {
  const time = now();
  heard = source;
  player.src = address(source);
  player.currentTime = time < source.pieces.at(-1)[1] - 0.2 ? toPlayerTime(time) : 0;
  for (const button of document.querySelectorAll("[aria-pressed]")) {
    const rank = button.closest("tr")?.dataset.source ?? "all";
    button.setAttribute("aria-pressed", rank === String(source.rank));
  }
  draw();
}

// The promise is broken whenever another source is chosen before this one starts.
const play = () => player.play().catch(() => {});

function clock(time, decimals = 0) {
  const whole = Math.floor(time + 1e-6), two = (number) => String(number).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const lead = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${lead}:${two(whole % 60)}${decimals ? "." + Math.floor(10 * (time + 1e-6 - whole)) : ""}`;
}

const toX = (time) => GUTTER + ((time - view.start) / view.length) * (canvas.clientWidth - GUTTER);

function draw() {
  const width = canvas.clientWidth, height = AXIS + PICTURE + LANE * sources.length + 4;
  const scale = Math.min(devicePixelRatio, 16000 / height);
  [canvas.width, canvas.height, canvas.style.height] = [width * scale, height * scale, `${height}px`];
  const pen = canvas.getContext("2d"), picture = find("#spectrogram");
  const columns = picture.naturalWidth / length;
  pen.scale(scale, scale);
  pen.font = "12px system-ui, sans-serif";
  pen.imageSmoothingQuality = "high";
  pen.drawImage(picture, view.start * columns, 0, view.length * columns, picture.naturalHeight,
    GUTTER, AXIS, width - GUTTER, PICTURE);
  sources.forEach((source, lane) => {
    const top = AXIS + PICTURE + 4 + LANE * lane;
    pen.globalAlpha = heard === everything || heard === source ? 1 : 0.25;
    pen.fillStyle = "#f4f4f4";
    pen.fillRect(GUTTER, top, width, LANE - 4);
    for (const [start, end, label] of source.sounds) {
      const left = Math.max(toX(start), GUTTER), size = toX(end) - left;
      if (size <= 0 || left > width) continue;
      pen.fillStyle = source.colour;
      pen.fillRect(left, top, Math.max(size, 2), LANE - 4);
      pen.fillStyle = "white";
      if (size > 30 && size > pen.measureText(label).width + 8) pen.fillText(label, left + 4, top + 13);
    }
    pen.fillStyle = "black";
    pen.fillText(`${source.track ?? ""} ${source.label}`.trim(), 0, top + 13, GUTTER - 8);
  });
  pen.globalAlpha = 1;
  pen.fillStyle = "#555";
  pen.fillText("8 kHz", GUTTER - 40, AXIS + 10);
  pen.fillText("0", GUTTER - 14, AXIS + PICTURE);
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600]
    .find((seconds) => toX(seconds) - toX(0) > 70) ?? 7200;
  for (let time = Math.ceil(view.start / step) * step; toX(time) < width - 30; time += step) {
    pen.fillRect(toX(time), 4, 1, AXIS - 4);
    pen.fillText(clock(time), toX(time) + 4, 14);
  }
}

function show(start, seconds) {
  view.length = Math.min(Math.max(seconds, SHORTEST_VIEW), length);
  view.start = Math.min(Math.max(start, 0), length - view.length);
  Object.assign(find("#scroll"), { max: length - view.length, value: view.start, hidden: view.length >= length });
  draw();
  update();
}

// The last step of a path that has begun. Each is [start, azimuth, elevation].
function place(source, time) {
  const [, azimuth, elevation] = source.path.findLast(([start]) => start <= time) ?? source.path[0];
  const reach = RADIUS * Math.cos((elevation * Math.PI) / 180), angle = (azimuth * Math.PI) / 180;
  return `translate(${-reach * Math.sin(angle)} ${-reach * Math.cos(angle)})`;
}

function update() {
  const time = now(), isInView = view.start <= time && time <= view.start + view.length;
  if (!isInView && !player.paused) return show(time - 0.01, view.length);
  Object.assign(find("#cursor").style, { left: `${toX(time)}px`, display: isInView ? "" : "none" });
  find("#clock").textContent = `${clock(time, 1)} of ${clock(Math.round(length))}`;
  find("#play").textContent = player.paused ? "Play" : "Pause";
  for (const element of document.querySelectorAll("[data-source]")) {
    const source = sources[element.dataset.source];
    const sounds = source.sounds.some(([start, end]) => start <= time && time < end);
    element.classList.toggle("sounding", sounds && (heard === everything || heard === source));
    if (element.tagName === "g") element.setAttribute("transform", place(source, time));
  }
}

function follow() {
  update();
  if (!player.paused) requestAnimationFrame(follow);
}

function toggle(source) {
  if (!source.pieces.length) return;
  hear(heard === source ? everything : source);
  play();
}

for (const element of document.querySelectorAll(".alone, #above .source")) {
  element.onclick = () => toggle(sources[element.closest("[data-source]").dataset.source]);
}
canvas.onclick = ({ offsetX, offsetY }) => {
  const source = sources[Math.floor((offsetY - AXIS - PICTURE - 2) / LANE)];
  if (offsetX < GUTTER) return source && toggle(source);
  const share = (offsetX - GUTTER) / (canvas.clientWidth - GUTTER);
  player.currentTime = toPlayerTime(view.start + share * view.length);
  update();
};
find("#all").onclick = () => toggle(everything);
find("#play").onclick = () => (player.paused ? play() : player.pause());
find("#closer").onclick = () => show(now() - view.length / 8, view.length / 4);
find("#wider").onclick = () => show(now() - 2 * view.length, 4 * view.length);
find("#scroll").oninput = ({ target }) => show(Number(target.value), view.length);
player.onplay = follow;
player.onpause = player.onseeked = update;
onresize = () => show(view.start, view.length);
onload = () => {
  hear(everything);
  update();
};
