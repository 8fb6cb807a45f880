#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Draws the visible part of the picture on a canvas of the stage's size.
inline constexpr std::string_view picture_layer_js = R"js(
import {$} from './dom.js';
import {state} from './state.js';
import {viewport, visibleBox} from './viewport.js';

const canvas = $('picture');
const context = canvas.getContext('2d');
let drawn = {};

// The picture at its full size, half of it, a quarter and so on. Drawing from the nearest of these
// is quick, and does not shimmer.
export async function makePyramid(rgb, width, height) {
  const image = new ImageData(width, height);
  const {data} = image;
  for (let from = 0, to = 0; from < rgb.length; from += 3, to += 4) {
    data[to] = rgb[from];
    data[to + 1] = rgb[from + 1];
    data[to + 2] = rgb[from + 2];
    data[to + 3] = 255;
  }
  const pyramid = [await createImageBitmap(image)];
  for (let last = pyramid[0]; Math.max(last.width, last.height) > 1024; pyramid.push(last)) {
    last = await createImageBitmap(last, {resizeWidth: Math.ceil(last.width / 2),
                                          resizeHeight: Math.ceil(last.height / 2)});
  }
  return pyramid;
}

// Gives the canvas the screen's own pixels, and returns the viewport in those.
export function matchScreen(layer) {
  const width = Math.max(Math.round(viewport.width * devicePixelRatio), 1);
  const height = Math.max(Math.round(viewport.height * devicePixelRatio), 1);
  if (layer.width !== width || layer.height !== height) Object.assign(layer, {width, height});
  return {width, height, left: viewport.left * devicePixelRatio,
          top: viewport.top * devicePixelRatio, scale: viewport.scale * devicePixelRatio};
}

export const isSame = (one, other) => Object.keys(one).every(key => one[key] === other[key]);

export function drawPicture() {
  const {open} = state;
  const screen = matchScreen(canvas);
  const wanted = {open, ...screen};
  if (isSame(wanted, drawn)) return;
  drawn = wanted;
  context.clearRect(0, 0, screen.width, screen.height);
  const box = open && visibleBox();
  if (!box) return;
  const {scale} = screen;
  const level = open.pyramid.findLast(({width}) => width >= open.width * scale) ?? open.pyramid[0];
  const across = level.width / open.width;
  const down = level.height / open.height;
  const [left, top] = box;
  const width = box[2] + 1 - left;
  const height = box[3] + 1 - top;
  context.imageSmoothingEnabled = scale < 4;  // Closer in, the user wants to see single pixels.
  context.drawImage(level, left * across, top * down, width * across, height * down,
                    screen.left + left * scale, screen.top + top * scale,
                    width * scale, height * scale);
}

// A browser that is short of graphics memory may wipe the canvas.
canvas.addEventListener('contextrestored', () => {
  drawn = {};
  drawPicture();
});
)js";

}  // namespace encoding::detail::program::interact::page
