#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The polygon tool.
inline constexpr std::string_view polygon_js = R"js(
import {dot, outline, pointList} from './marks.js';
import {polygonShape} from './shapes.js';
import {actOnShownPicture, state} from './state.js';
import {toPicture, toStage, viewport} from './viewport.js';

const closingDistance = 7;  // from the first corner, in CSS pixels

// Corners lie between pixels, and may lie outside the picture so that its rim is easy to include.
function cornerAt(point) {
  const {x, y} = toPicture(point);
  return {x: Math.round(x), y: Math.round(y)};
}

const cornersOf = labelMap => labelMap.draft?.corners ?? [];
const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

const closes = (corners, corner, scale) =>
    corners.length >= 3 && distance(corners[0], corner) * scale <= closingDistance;

function setCorners(labelMap, corners) {
  labelMap.setDraft(corners.length > 0 ? {corners, shape: polygonShape(labelMap, corners)} : null);
}

function close({labelMap, saver}) {
  if (cornersOf(labelMap).length < 3) return;
  labelMap.finishDraft();
  saver.save({withDraft: false});
}

function addCorner(open, corner, scale) {
  const {labelMap} = open;
  const corners = cornersOf(labelMap);
  if (corners.length === 0) labelMap.finishDraft();
  if (closes(corners, corner, scale)) close(open);
  else setCorners(labelMap, [...corners, corner]);
}

function removeCorner({labelMap}) {
  const corners = cornersOf(labelMap);
  if (corners.length > 0) setCorners(labelMap, corners.slice(0, -1));
}

export const polygon = {
  hint: () => 'Click the corners; right click removes one. Enter finishes.',
  press(point, isLeft, isSecondClick) {
    const corner = cornerAt(point);
    const {scale} = viewport;
    if (!isLeft) actOnShownPicture(removeCorner);
    else if (isSecondClick) actOnShownPicture(close);
    else actOnShownPicture(open => addCorner(open, corner, scale));
  },
};

export function polygonMarks() {
  const corners = cornersOf(state.open.labelMap);
  if (corners.length === 0) return [];
  const next = state.tool === 'polygon' && state.pointer ? cornerAt(state.pointer) : corners.at(-1);
  const wouldClose = closes(corners, next, viewport.scale);
  const path = [...corners, wouldClose ? corners[0] : next].map(toStage);
  const radiusOf = index => index > 0 ? 3 : wouldClose ? closingDistance : 4.5;
  return [...outline('polyline', {points: pointList(path)}),
          ...corners.map((corner, index) => dot(toStage(corner), radiusOf(index), 'corner'))];
}
)js";

}  // namespace encoding::detail::program::interact::page
