// Zoom and pan. The stage is laid out in the photo's own pixels.
import { $ } from "./dom.js";

const camera = { x: 0, y: 0, zoom: 1, fitted: 1, width: 1, height: 1 };

function apply() {
  $("stage").style.transform = `translate(${camera.x}px, ${camera.y}px) scale(${camera.zoom})`;
  $("stage").style.setProperty("--screen", `${1 / camera.zoom}px`);
}

export function fit({ width, height } = camera) {
  const frame = $("frame").getBoundingClientRect();
  const zoom = Math.max(Math.min((frame.width - 24) / width, (frame.height - 24) / height), 1e-3);
  const [x, y] = [(frame.width - zoom * width) / 2, (frame.height - zoom * height) / 2];
  Object.assign(camera, { x, y, zoom, fitted: zoom, width, height });
  Object.assign($("stage").style, { width: `${width}px`, height: `${height}px` });
  apply();
}

export function pan(across, down) {
  camera.x += across;
  camera.y += down;
  apply();
}

/** About the pointer of an event, or else the frame's middle. */
export function zoomBy(factor, event) {
  const frame = $("frame").getBoundingClientRect();
  const [x, y] = event ? [event.clientX - frame.x, event.clientY - frame.y] : [frame.width / 2, frame.height / 2];
  const ratio = Math.min(Math.max(camera.zoom * factor, camera.fitted / 2), Math.max(camera.fitted, 24)) / camera.zoom;
  camera.zoom *= ratio;
  pan((x - camera.x) * (1 - ratio), (y - camera.y) * (1 - ratio));
}

/** An event's place in the photo, where 0, 0 is the centre of the first pixel. */
export function place(event) {
  const frame = $("frame").getBoundingClientRect();
  const along = (client, corner) => Math.round(((client - corner) / camera.zoom - 0.5) * 100) / 100;
  return [along(event.clientX, frame.x + camera.x), along(event.clientY, frame.y + camera.y)];
}

new ResizeObserver(() => fit()).observe($("frame"));
$("frame").addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event);
}, { passive: false });
