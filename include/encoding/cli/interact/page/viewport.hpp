#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Zoom and pan: where the picture lies on the stage.
inline constexpr std::string_view viewport_js = R"js(
import {$} from './dom.js';
import {changed, state} from './state.js';

const largestScale = 64;
const margin = 8;
const leastVisible = 48;  // Panning keeps this much of the picture on the stage.

// In CSS pixels: the stage's size, the picture's top left corner, and the side of its pixels.
export const viewport = {width: 0, height: 0, left: 0, top: 0, scale: 1};
let isFitted = true;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export const toPicture = ({x, y}) =>
    ({x: (x - viewport.left) / viewport.scale, y: (y - viewport.top) / viewport.scale});

export const toStage = ({x, y}) =>
    ({x: viewport.left + x * viewport.scale, y: viewport.top + y * viewport.scale});

export function pixelAt(point) {
  const {x, y} = toPicture(point);
  return {x: Math.floor(x), y: Math.floor(y)};
}

export const centreOf = ({x, y}) => toStage({x: x + 0.5, y: y + 0.5});

export const isInPicture = ({x, y}) =>
    x >= 0 && y >= 0 && x < state.open.width && y < state.open.height;

// The picture's part of the box between two pixels, as [left, top, right, bottom] with both
// corners included; null if it has none.
export function boxBetween(one, other) {
  const left = Math.max(Math.min(one.x, other.x), 0);
  const top = Math.max(Math.min(one.y, other.y), 0);
  const right = Math.min(Math.max(one.x, other.x), state.open.width - 1);
  const bottom = Math.min(Math.max(one.y, other.y), state.open.height - 1);
  return left <= right && top <= bottom ? [left, top, right, bottom] : null;
}

export const visibleBox = () =>
    boxBetween(pixelAt({x: 0, y: 0}), pixelAt({x: viewport.width, y: viewport.height}));

const fittingScale = () => Math.min(Math.max(viewport.width - 2 * margin, 1) / state.open.width,
                                    Math.max(viewport.height - 2 * margin, 1) / state.open.height);

function place(left, top, scale) {
  const keepVisible = (start, length, room) => {
    const visible = Math.min(leastVisible, length);
    return clamp(start, visible - length, room - visible);
  };
  viewport.left = keepVisible(left, state.open.width * scale, viewport.width);
  viewport.top = keepVisible(top, state.open.height * scale, viewport.height);
  viewport.scale = scale;
  isFitted = false;
  changed();
}

export function fit() {
  if (!state.open) return;
  const scale = fittingScale();
  place((viewport.width - state.open.width * scale) / 2,
        (viewport.height - state.open.height * scale) / 2, scale);
  isFitted = true;
}

export function pan(across, down) {
  if (state.open) place(viewport.left + across, viewport.top + down, viewport.scale);
}

// What lies under the pointer stays there.
export function zoom(factor) {
  if (!state.open) return;
  const pivot = state.pointer ?? {x: viewport.width / 2, y: viewport.height / 2};
  const {x, y} = toPicture(pivot);
  const scale = clamp(viewport.scale * factor, Math.min(fittingScale() / 2, 1),
                      Math.max(fittingScale(), largestScale));
  place(pivot.x - x * scale, pivot.y - y * scale, scale);
}

new ResizeObserver(([{contentRect}]) => {
  viewport.width = contentRect.width;
  viewport.height = contentRect.height;
  if (isFitted) fit();
  else pan(0, 0);
}).observe($('stage'));
)js";

}  // namespace encoding::detail::program::interact::page
