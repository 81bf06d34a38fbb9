// A scene's layers: tinted pixels on a canvas, and skeletons as shapes.
import { about } from "./api.js";
import { $, shape } from "./dom.js";

const hue = (id) => (209 + 137.5 * (id - 1)) % 360; // The golden angle keeps any few in a row far apart.
export const colour = (id) => `rgb(${rgb(id).join(" ")})`;

/** From HSL. Ids eight apart have nearly one hue, so lightness goes round in threes. */
function rgb(id) {
  const lightness = [190, 160, 132][id % 3];
  const swing = 0.85 * (255 - lightness);
  const channel = (k) => Math.round(lightness - swing * Math.max(-1, Math.min(k - 3, 9 - k, 1)));
  return [0, 8, 4].map((n) => channel((n + hue(id) / 30) % 12));
}

/** The server's picture of ids and parts -> two arrays, and a function for who is at a place in the photo. */
export async function readLabels(address, image) {
  const picture = Object.assign(new Image(), { src: address });
  await picture.decode();
  const { width, height } = picture;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(picture, 0, 0);
  const { data } = context.getImageData(0, 0, width, height);
  const [ids, parts] = [new Uint16Array(width * height), new Uint8Array(width * height)];
  for (let i = 0; i < ids.length; i++) [ids[i], parts[i]] = [data[4 * i] + 256 * data[4 * i + 1], data[4 * i + 2]];
  function at([x, y]) {
    const [column, row] = [((x + 0.5) * width) / image.width, ((y + 0.5) * height) / image.height].map(Math.floor);
    return (column >= 0 && column < width && ids[row * width + column]) || null;
  }
  return { width, height, ids, parts, at };
}

/** `lit` is somebody to pick out while all else dims. */
export function tint({ width, height, ids, parts }, { layer, selected, lit }) {
  const picture = new ImageData(width, height);
  const { data } = picture;
  const colours = [];
  const palette = Array.from({ length: 12 }, (_, part) => about.palette.slice(3 * part, 3 * part + 3));
  const line = Math.ceil(Math.max(width, height) / 700);
  const down = line * width;
  for (let i = 0; i < ids.length; i++) {
    const id = ids[i];
    if (lit ? id !== lit : !id || !layer) {
      data[4 * i + 3] = lit ? 160 : layer ? 60 : 0;
      continue;
    }
    const edge = ids[i - line] !== id || ids[i + line] !== id || ids[i - down] !== id || ids[i + down] !== id;
    const shade = layer === "parts" && !edge ? palette[parts[i]] : (colours[id] ??= rgb(id));
    for (let channel = 0; channel < 3; channel++) data[4 * i + channel] = shade[channel];
    data[4 * i + 3] = edge ? 240 : layer === "parts" ? 150 : id === selected || lit ? 115 : 70;
  }
  Object.assign($("tint"), { width, height }).getContext("2d").putImageData(picture, 0, 0);
}

const isPlaced = ({ state }) => state === "visible" || state === "hidden";

/** From back to front. The selected person comes last, with a handle for each joint that has no place yet. */
export function drawFigures({ image, people }, { skeletons, selected, joint }) {
  const order = people.toReversed().sort((a, b) => (a.id === selected) - (b.id === selected));
  const figures = order.map((person) => {
    const chosen = person.id === selected;
    const bones = about.bones.map((ends) => ends.map((name) => person.joints[name])).filter((ends) => ends.every(isPlaced));
    const lines = (kind) => bones.map(([a, b]) => {
      const state = a.state === "hidden" || b.state === "hidden" ? "hidden" : "visible";
      return shape("line", { class: `${kind} ${state}`, x1: a.x, y1: a.y, x2: b.x, y2: b.y });
    });
    const dots = Object.entries(person.joints)
      .filter(([name, own]) => chosen || (isPlaced(own) && !/eye|ear|head|neck/.test(name)))
      .map(([name, { x, y, state }]) => shape("circle", {
        class: `${state} ${/eye|ear/.test(name) ? "small" : ""} ${chosen && name === joint ? "chosen" : ""}`,
        cx: Math.min(Math.max(x, 0), image.width - 1),
        cy: Math.min(Math.max(y, 0), image.height - 1),
        "data-joint": name,
      }));
    const mood = chosen ? "selected" : selected ? "aside" : "";
    const [x0, y0, x1, y1] = person.box;
    const most = Math.max(x1 - x0, y1 - y0) / (chosen ? 180 : 260);
    const style = { color: colour(person.id), "--px": `min(var(--screen), ${most}px)` };
    return shape("g", { class: mood, "data-person": person.id, style }, ...lines("casing"), ...lines("bone"), ...dots);
  });
  $("figures").setAttribute("viewBox", `-0.5 -0.5 ${image.width} ${image.height}`);
  $("figures").replaceChildren(...(skeletons ? figures : []));
}
