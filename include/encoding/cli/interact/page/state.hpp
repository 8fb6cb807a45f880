#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// What the scripts share, and the queue through which the user's actions change it.
inline constexpr std::string_view state_js = R"js(
export const state = {
  model: null,  // 'sam', 'fbrs' or null
  learns: false,  // whether the server fits a model that makes proposals
  pictures: [],  // {id, name, labelled}
  position: -1,  // in `pictures`
  // {classes, colors, background, numbering}. Others may change the class list meanwhile.
  legend: null,
  chosenClass: 0,
  tool: 'brush',
  // {id, width, height, pyramid, labelMap, saver}, or null if the picture cannot be labelled
  open: null,
  whyNotOpen: null,
  failure: null,  // the last action's message
  actionsWaiting: 0,
  pointer: null,  // {x, y} on the stage, in CSS pixels
  hidesLabels: false,
};

const listeners = [];
let frameIsRequested = false;

export const onChange = listener => listeners.push(listener);

// The listeners run once in the next frame, however many events come before it.
export function changed() {
  if (frameIsRequested) return;
  frameIsRequested = true;
  requestAnimationFrame(() => {
    frameIsRequested = false;
    for (const listener of listeners) listener();
  });
}

let queue = Promise.resolve();

// Actions run in the order in which they were asked for, however slow the model is.
export function act(action) {
  ++state.actionsWaiting;
  changed();
  queue = queue.then(async () => {
    try {
      await action();
      state.failure = null;
    } catch (error) {
      state.failure = error.message;
    }
    --state.actionsWaiting;
    state.open?.saver.planAutosave();
    changed();
  });
  return queue;
}

// For what the pointer does: it was aimed at this picture, and must not land on the next.
export function actOnShownPicture(action) {
  const shown = state.open;
  return act(() => shown && shown === state.open && action(shown));
}
)js";

}  // namespace encoding::detail::program::interact::page
