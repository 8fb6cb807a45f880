#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Turns strokes, polygons and the model's masks into exact sets of pixels.
inline constexpr std::string_view shapes_js = R"js(
// A shape is {runs, bounds}. `runs` holds a start and an end for each stretch of pixels in a row,
// as indices into the picture. `bounds` is {left, top, right, bottom}. Ends are excluded.

export const noBounds = {left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity};

export const union = (a, b) => ({
  left: Math.min(a.left, b.left), top: Math.min(a.top, b.top),
  right: Math.max(a.right, b.right), bottom: Math.max(a.bottom, b.bottom),
});

// `edgesOf(y)` lists the columns at which the shape starts and ends in a row, in pairs.
function shapeOfRows({width, height}, top, bottom, edgesOf) {
  const runs = [];
  let bounds = noBounds;
  for (let y = Math.max(top, 0); y < Math.min(bottom, height); ++y) {
    const edges = edgesOf(y);
    for (let i = 0; i < edges.length; i += 2) {
      const left = Math.max(edges[i], 0);
      const right = Math.min(edges[i + 1], width);
      if (left >= right) continue;
      runs.push(y * width + left, y * width + right);
      bounds = union(bounds, {left, top: y, right, bottom: y + 1});
    }
  }
  return {runs: Uint32Array.from(runs), bounds};
}

// The pixels within half an odd `diameter` of the line between two pixels. The test is in whole
// numbers, so that no rounding decides a pixel.
export function strokeShape(size, from, to, diameter) {
  const [upper, lower] = from.y <= to.y ? [from, to] : [to, from];
  const across = lower.x - upper.x;
  const down = lower.y - upper.y;
  const lengthSquared = across ** 2 + down ** 2;
  const isNear = (end, x, y) => 4 * ((x - end.x) ** 2 + (y - end.y) ** 2) <= diameter ** 2;
  function covers(x, y) {
    const along = (x - upper.x) * across + (y - upper.y) * down;
    if (along <= 0) return isNear(upper, x, y);
    if (along >= lengthSquared) return isNear(lower, x, y);
    const aside = (x - upper.x) * down - (y - upper.y) * across;
    return 4 * aside ** 2 <= diameter ** 2 * lengthSquared;
  }
  function lastCovered(inside, outside, y) {
    while (Math.abs(outside - inside) > 1) {
      const middle = Math.floor((inside + outside) / 2);
      if (covers(middle, y)) inside = middle;
      else outside = middle;
    }
    return inside;
  }
  const radius = (diameter - 1) / 2;
  const far = Math.abs(across) + diameter;
  // The stroke is convex, so each row has one run, around the column that is nearest to the line.
  return shapeOfRows(size, upper.y - radius, lower.y + radius + 1, y => {
    const share = down === 0 ? 0 : Math.min(Math.max((y - upper.y) / down, 0), 1);
    const x = Math.round(upper.x + share * across);
    return [lastCovered(x, x - far, y), lastCovered(x, x + far, y) + 1];
  });
}

// The pixels whose centres are inside, by the even-odd rule. Corners lie between pixels. A centre
// on a side goes to the polygon on its right, so neighbours leave no gap and do not overlap.
export function polygonShape(size, corners) {
  const rows = corners.map(({y}) => y);
  const sides = corners.map((corner, i) => [corner, corners.at(i - 1)].sort((a, b) => a.y - b.y));
  return shapeOfRows(size, Math.min(...rows), Math.max(...rows), y => sides
      .filter(([upper, lower]) => upper.y <= y && y < lower.y)
      .map(([upper, lower]) => upper.x + Math.ceil(
          (y + 0.5 - upper.y) * (lower.x - upper.x) / (lower.y - upper.y) - 0.5))
      .sort((a, b) => a - b));
}

// `mask` has a byte for each pixel: 1 on the object, else 0.
export function maskShape(size, mask) {
  return shapeOfRows(size, 0, size.height, y => {
    const row = mask.subarray(y * size.width, (y + 1) * size.width);
    const edges = [];
    for (let x = row.indexOf(1); x >= 0; x = row.indexOf(edges.length % 2 ? 0 : 1, x)) {
      edges.push(x);
    }
    if (edges.length % 2) edges.push(size.width);
    return edges;
  });
}

export function fillShape(pixels, {runs}, value) {
  for (let i = 0; i < runs.length; i += 2) pixels.fill(value, runs[i], runs[i + 1]);
}
)js";

}  // namespace encoding::detail::program::interact::page
