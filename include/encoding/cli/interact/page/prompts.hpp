#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The model tool: clicks and boxes, from which the server finds the object.
inline constexpr std::string_view prompts_js = R"js(
import {dot, outline} from './marks.js';
import {progress} from './progress.js';
import {request} from './server.js';
import {maskShape} from './shapes.js';
import {actOnShownPicture, state} from './state.js';
import {boxBetween, centreOf, isInPicture, pixelAt, toStage, visibleBox} from './viewport.js';

const shortestDrag = 8;  // in CSS pixels; anything shorter is a click by an unsteady hand
const viewRestMs = 700;
const noticeableMs = 500;

// The prompts that are not answered yet: {click} or {box}, and the time `since`.
const pending = new Set();
let draggedBox = null;

async function addPrompt({id, labelMap}, prompt, visible) {
  const earlier = labelMap.draft?.clicks ? labelMap.draft : {clicks: [], box: null, view: visible};
  const prompts = {clicks: prompt.click ? [...earlier.clicks, prompt.click] : earlier.clicks,
                   box: prompt.box ?? earlier.box, view: earlier.view};
  const {bytes} = await request(`pictures/${id}/clicks`, JSON.stringify(prompts));
  if (labelMap.draft?.corners) labelMap.finishDraft();
  labelMap.setDraft({...prompts, shape: maskShape(labelMap, bytes)});
}

function ask(prompt) {
  const visible = visibleBox();
  const waiting = {...prompt, since: performance.now()};
  pending.add(waiting);
  actOnShownPicture(open => addPrompt(open, prompt, visible)).then(() => pending.delete(waiting));
}

function click(pixel, positive) {
  if (isInPicture(pixel)) ask({click: {...pixel, positive}});
}

function beginClickOrBox(start) {
  const {open} = state;
  const anchor = pixelAt(start);
  let isDrag = false;
  const cancel = () => { draggedBox = null; };
  return {
    move(point) {
      isDrag ||= Math.hypot(point.x - start.x, point.y - start.y) >= shortestDrag;
      if (isDrag && state.open === open) draggedBox = boxBetween(anchor, pixelAt(point));
    },
    end() {
      if (state.open === open && !isDrag) click(anchor, true);
      if (state.open === open && draggedBox) ask({box: draggedBox});
      cancel();
    },
    cancel,
  };
}

export const model = {
  hint: () => `Click${state.model === 'sam' ? ' or drag a box' : ''} to add; right click removes.`,
  press(point, isLeft) {
    if (isLeft && state.model === 'sam') return beginClickOrBox(point);
    click(pixelAt(point), isLeft);
    return null;
  },
};

// The encoder also works ahead on other pictures, which holds up no click. So once the picture is
// ready, only a click that takes its time is said to wait.
export function waitsForEncoder() {
  const [oldest] = pending;
  if (!oldest || state.model !== 'sam' || !state.open) return false;
  return !progress.ready.has(state.open.id) ||
         (progress.isEncoding && performance.now() - oldest.since > noticeableMs);
}

let restingView = null;
let restTimer;

// The server can then encode a zoomed region before the first click in it.
export function announceViewAtRest() {
  const view = state.model === 'sam' && state.tool === 'model' && state.open && visibleBox();
  const name = view ? `${state.open.id} ${view}` : null;
  if (name === restingView) return;
  restingView = name;
  clearTimeout(restTimer);
  if (!view) return;
  const path = `pictures/${state.open.id}/view`;
  restTimer = setTimeout(() => request(path, JSON.stringify({view})).catch(() => {}), viewRestMs);
}

function boxMarks(box) {
  if (!box) return [];
  const {x, y} = toStage({x: box[0], y: box[1]});
  const end = toStage({x: box[2] + 1, y: box[3] + 1});
  return outline('rect', {x, y, width: end.x - x, height: end.y - y, 'stroke-dasharray': '6 6'});
}

const clickMark = (each, more = '') =>
    dot(centreOf(each), 5, (each.positive ? 'positive' : 'negative') + more);

export function promptMarks() {
  const {draft} = state.open.labelMap;
  const waiting = [...pending];
  return [...boxMarks(draggedBox ?? waiting.findLast(({box}) => box)?.box ?? draft?.box),
          ...(draft?.clicks ?? []).map(each => clickMark(each)),
          ...waiting.filter(each => each.click).map(each => clickMark(each.click, ' pending'))];
}
)js";

}  // namespace encoding::detail::program::interact::page
