#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Hands the mouse, a pen or a finger to the chosen tool, or pans and zooms with it.
inline constexpr std::string_view pointer_js = R"js(
import {tools} from './commands.js';
import {$} from './dom.js';
import {changed, state} from './state.js';
import {clamp, pan, zoom} from './viewport.js';

const [leftButton, middleButton, rightButton] = [0, 1, 2];
const doubleClick = {ms: 350, distance: 3};
const stage = $('stage');

let drag = null;  // {move, end, cancel, pointerId, pans}
let lastPress = null;
let spaceIsHeld = false;

export const isPanning = () => drag ? Boolean(drag.pans) : spaceIsHeld;

export function holdSpace(isHeld) {
  spaceIsHeld = isHeld;
}

// Returns whether there was one.
export function cancelDrag() {
  const wasDragging = drag !== null;
  drag?.cancel();
  drag = null;
  changed();
  return wasDragging;
}

function pointOf({clientX, clientY}, {left, top} = stage.getBoundingClientRect()) {
  return {x: clientX - left, y: clientY - top};
}

function beginPan(start) {
  let last = start;
  function move(point) {
    pan(point.x - last.x, point.y - last.y);
    last = point;
  }
  return {move, end() {}, cancel() {}, pans: true};
}

// Pointer events do not count clicks.
function isSecondClick({timeStamp, button}, {x, y}) {
  const earlier = lastPress;
  lastPress = {timeStamp, button, x, y};
  return earlier?.button === button && timeStamp - earlier.timeStamp < doubleClick.ms &&
         Math.hypot(x - earlier.x, y - earlier.y) < doubleClick.distance;
}

stage.onpointerdown = event => {
  document.activeElement?.blur();  // The keys are for the picture again.
  if (drag || !state.open || event.button > rightButton) return;
  const point = state.pointer = pointOf(event);
  const begun = event.button === middleButton || spaceIsHeld ? beginPan(point) :
      tools[state.tool].press(point, event.button === leftButton, isSecondClick(event, point));
  if (begun) {
    drag = {...begun, pointerId: event.pointerId};
    stage.setPointerCapture(event.pointerId);
  }
  changed();
};

stage.onpointermove = event => {
  if (drag && drag.pointerId !== event.pointerId) return;
  const corner = stage.getBoundingClientRect();
  state.pointer = pointOf(event, corner);
  // The browser sends one event a frame. The places in between keep a fast curve round.
  const places = event.getCoalescedEvents?.() ?? [];
  for (const place of places.length > 0 ? places : [event]) drag?.move(pointOf(place, corner));
  changed();
};

stage.onpointerup = event => {
  if (drag?.pointerId !== event.pointerId) return;
  drag.move(pointOf(event));
  drag.end();
  drag = null;
  changed();
};

// A stroke that never ended would hold up the action queue for good.
stage.onpointercancel = stage.onlostpointercapture = event => {
  if (drag?.pointerId === event.pointerId) cancelDrag();
};
addEventListener('blur', cancelDrag);

stage.onpointerleave = () => {
  state.pointer = null;
  changed();
};

stage.addEventListener('wheel', event => {
  event.preventDefault();
  state.pointer = pointOf(event);
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 40);
  // A pinch on a touchpad arrives as small turns with Ctrl.
  zoom(2 ** clamp(-pixels / (event.ctrlKey ? 100 : 300), -1, 1));
}, {passive: false});

// Else the right button opens a menu, and the middle one scrolls or pastes.
stage.oncontextmenu = stage.onmousedown = stage.onmouseup = event => event.preventDefault();
)js";

}  // namespace encoding::detail::program::interact::page
