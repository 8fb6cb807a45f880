#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Tints the picture by its labels. It looks up one label for each pixel of the screen, and only
/// where something has changed, so the picture's size does not matter.
inline constexpr std::string_view label_layer_js = R"js(
import {$} from './dom.js';
import {isSame, matchScreen} from './picture_layer.js';
import {state} from './state.js';

const canvas = $('overlay');
const context = canvas.getContext('2d');
const white = 0xFFFFFFFF;
let drawn = {};
let image = new ImageData(1, 1);
let tints;
// The picture's column and row under each of the screen's, or -1.
let columns;
let rows;

const lookUpTable = (count, start, scale, side) => new Int32Array(count).map((_, index) => {
  const place = Math.floor((index + 0.5 - start) / scale);
  return place >= 0 && place < side ? place : -1;
});

function makeTints({colors, background}, opacity) {
  const rgba = colors.flatMap((rgb, label) => [...rgb, label === background ? 0 : 255 * opacity]);
  return new Uint32Array(Uint8Array.from(rgba).buffer);
}

function tintRow(pixels, {labels, width}, y, left, right) {
  const start = rows[y] * width;
  for (let x = left; x < right; ++x) pixels[x] = tints[labels[start + columns[x]]];
}

// The outline is a line of the screen's pixels, at any zoom.
function tintDraftRow(pixels, {inDraft, draftLabel, width}, y, left, right) {
  const [above, start, below] = [y - 1, y, y + 1].map(row => (rows[row] ?? rows[y]) * width);
  for (let x = left; x < right; ++x) {
    const column = columns[x];
    if (!inDraft[start + column]) continue;
    const before = x > 0 ? columns[x - 1] : column;
    const after = x + 1 < columns.length ? columns[x + 1] : column;
    const isInner = above >= 0 && below >= 0 && before >= 0 && after >= 0 &&
                    inDraft[above + column] && inDraft[below + column] &&
                    inDraft[start + before] && inDraft[start + after];
    pixels[x] = isInner ? tints[draftLabel] : white;
  }
}

// The screen's columns or rows that show the picture's from `start` to `end`, and one more on each
// side for the outline. The end is excluded.
function spanOnScreen(table, start, end) {
  const first = table.findIndex(place => place >= Math.max(start, 0));
  const last = table.findLastIndex(place => place >= 0 && place < end);
  if (first < 0 || last < 0) return [0, 0];
  return [table[first - 1] >= 0 ? first - 1 : first, table[last + 1] >= 0 ? last + 2 : last + 1];
}

// Returns the rectangle of `image` that it has changed.
function tint(labelMap, bounds) {
  const [left, right] = spanOnScreen(columns, bounds.left, bounds.right);
  const [top, bottom] = spanOnScreen(rows, bounds.top, bounds.bottom);
  const draft = labelMap.draft?.shape.bounds;
  for (let y = top; y < bottom; ++y) {
    const pixels = new Uint32Array(image.data.buffer, 4 * y * image.width, image.width);
    tintRow(pixels, labelMap, y, left, right);
    if (draft && rows[y] >= draft.top && rows[y] < draft.bottom) {
      tintDraftRow(pixels, labelMap, y, left, right);
    }
  }
  return [left, top, right - left, bottom - top];
}

export function drawLabels() {
  const {open, legend} = state;
  canvas.hidden = !open || state.hidesLabels;
  if (!open) return;
  const screen = matchScreen(canvas);
  const wanted = {open, legend, opacity: $('opacity').valueAsNumber, ...screen};
  const bounds = open.labelMap.takeBoundsToDraw();
  if (isSame(wanted, drawn)) {
    if (bounds.left < bounds.right) {
      context.putImageData(image, 0, 0, ...tint(open.labelMap, bounds));
    }
    return;
  }
  drawn = wanted;
  tints = makeTints(legend, wanted.opacity);
  columns = lookUpTable(screen.width, screen.left, screen.scale, open.width);
  rows = lookUpTable(screen.height, screen.top, screen.scale, open.height);
  if (image.width === screen.width && image.height === screen.height) image.data.fill(0);
  else image = new ImageData(screen.width, screen.height);
  tint(open.labelMap, {left: 0, top: 0, right: open.width, bottom: open.height});
  context.putImageData(image, 0, 0);
}

canvas.addEventListener('contextrestored', () => context.putImageData(image, 0, 0));
)js";

}  // namespace encoding::detail::program::interact::page
