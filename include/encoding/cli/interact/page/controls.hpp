#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Connects the buttons, and keeps them and the lines around the stage up to date.
inline constexpr std::string_view controls_js = R"js(
import {brushDiameter, isPainting} from './brush.js';
import {commands, tools} from './commands.js';
import {$, setText} from './dom.js';
import {isPanning} from './pointer.js';
import {waitsForEncoder} from './prompts.js';
import {changed, state} from './state.js';
import {isInPicture, pixelAt, viewport} from './viewport.js';

for (const button of document.querySelectorAll('button[id]')) {
  button.onclick = () => {
    commands[button.id]();
    changed();
  };
}
$('size').oninput = $('opacity').oninput = changed;

// Gives the text and its CSS class.
function status() {
  const saver = state.open?.saver;
  const saveFailure = saver?.isSaving ? null : saver?.failure?.message;
  const failure = state.failure ?? saveFailure ?? state.whyNotOpen;
  if (failure) return [failure, 'error'];
  if (waitsForEncoder()) return ['Waiting for the model to encode the picture\u2026', 'waiting'];
  if (!saver) return ['', ''];
  if (saver.isSaving) return ['Saving\u2026', ''];
  if (saver.isUnsaved) return ['Not saved', ''];
  return [state.pictures[state.position].labelled ? 'Saved' : '', ''];
}

function placeText() {
  if (!state.open) return '';
  const zoom = `${Math.round(100 * viewport.scale)}%`;
  const pixel = state.pointer && pixelAt(state.pointer);
  if (!pixel || !isInPicture(pixel)) return zoom;
  const label = state.open.labelMap.labelAt(pixel.y * state.open.width + pixel.x);
  const name = state.legend.classes[label] ?? 'unlabelled';
  return `${name} \u00B7 ${pixel.x}, ${pixel.y} \u00B7 ${zoom}`;
}

function drawButtons() {
  const labelMap = state.open?.labelMap;
  const enabled = {model: state.model, finish: labelMap?.draft, drop: labelMap?.draft,
                   undo: labelMap?.history.canUndo, redo: labelMap?.history.canRedo,
                   save: labelMap, fit: labelMap};
  for (const [id, isEnabled] of Object.entries(enabled)) $(id).disabled = !isEnabled;
  for (const id of Object.keys(tools)) $(id).setAttribute('aria-pressed', id === state.tool);
  $('model').title = state.model ? '' : 'annotate was started with no model';
  $('help').setAttribute('aria-expanded', !$('shortcuts').hidden);
  setText($('size-text'), `Size ${brushDiameter()} px`);
}

export function drawControls() {
  const {pictures, position} = state;
  if (position >= 0) {
    const title = `${pictures[position].name} (${position + 1}/${pictures.length})`;
    if (title !== $('name').textContent) $('name').textContent = document.title = title;
  }
  const [text, kind] = status();
  setText($('status'), text);
  $('status').className = kind;
  setText($('hint'), tools[state.tool].hint());
  setText($('place'), placeText());
  document.body.classList.toggle('busy', state.actionsWaiting > 0);
  $('stage').classList.toggle('painting', isPainting());
  $('stage').classList.toggle('panning', isPanning());
  drawButtons();
}
)js";

}  // namespace encoding::detail::program::interact::page
