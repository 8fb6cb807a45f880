#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Opens pictures. The open one stays, with its undo history, until it is saved and the server has
/// answered for the next.
inline constexpr std::string_view navigation_js = R"js(
import {listClasses} from './class_list.js';
import {LabelMap} from './label_map.js';
import {makePyramid} from './picture_layer.js';
import {damageOf, progress} from './progress.js';
import {Saver} from './saver.js';
import {Refusal, Unreachable, request, requestJson} from './server.js';
import {state} from './state.js';
import {fit} from './viewport.js';

// The labels that the model proposes, or null. A picture can be labelled without them.
async function proposalFor(id, {numbering}) {
  const answer = await request(`pictures/${id}/proposal?numbering=${numbering}`).catch(() => null);
  return answer?.bytes.length > 0 ? answer.bytes : null;
}

// Gives {open, legend}, or {whyNotOpen, isDamaged}. Without its labels a picture is not opened, so
// nothing can be saved over a mask that could not be read.
async function load(picture, wantsProposal = state.learns) {
  const {id} = picture;
  let pixels;
  try {
    pixels = await request(`pictures/${id}/pixels`);
    progress.refused.delete(id);
    progress.damaged.delete(id);
    const legend = await requestJson('classes');
    const {headers, bytes} = await request(`pictures/${id}/labels`);
    const version = headers.get('X-Version');
    const proposal = wantsProposal && version === 'none' ? await proposalFor(id, legend) : null;
    const labelMap = new LabelMap(Number(headers.get('X-Width')), proposal ?? bytes);
    const {width, height} = labelMap;
    if (pixels.bytes.length !== 3 * bytes.length) {
      throw new Error(`${picture.name} has changed while it was read; open it again.`);
    }
    const pyramid = await makePyramid(pixels.bytes, width, height);
    const saver = new Saver(picture, labelMap, version, legend.numbering);
    saver.holdsProposal = proposal !== null;
    return {open: {id, width, height, pyramid, labelMap, saver}, legend};
  } catch (error) {
    if (error instanceof Unreachable) throw error;
    const isDamaged = !pixels && error instanceof Refusal;
    if (isDamaged) progress.refused.set(id, error.message);
    return {whyNotOpen: error.message, isDamaged};
  }
}

function show(position, {open = null, legend, whyNotOpen = null}) {
  // The garbage collector does not know how large the bitmaps are.
  for (const bitmap of state.open?.pyramid ?? []) bitmap.close();
  Object.assign(state, {position, open, whyNotOpen});
  history.replaceState(null, '', '#' + state.pictures[position].id);
  if (legend) listClasses(legend);
  fit();
}

// Shows the first picture that is not damaged, from `start` on in steps of 1 or -1, if any.
async function showFirstSound(start, step) {
  for (let position = start; state.pictures[position]; position += step) {
    if (damageOf(state.pictures[position])) continue;
    const loaded = await load(state.pictures[position]);
    if (loaded.isDamaged) continue;
    show(position, loaded);
    return true;
  }
  return false;
}

export async function goBy(step) {
  await state.open?.saver.saveBeforeLeaving();
  await showFirstSound(state.position + step, step);
}

// A damaged picture is tried again, since the user may have mended the file.
export async function goTo(position) {
  if (position === state.position && state.open) return;
  await state.open?.saver.saveBeforeLeaving();
  show(position, await load(state.pictures[position]));
}

export async function goToOffered() {
  await state.open?.saver.saveBeforeLeaving();
  for (const id of await requestJson('offered')) {
    const position = state.pictures.findIndex(picture => picture.id === id);
    if (position < 0 || damageOf({id})) continue;
    const loaded = await load(state.pictures[position]);
    if (!loaded.isDamaged) return show(position, loaded);
  }
  throw new Error('No other picture is unlabelled.');
}

// Opens the picture afresh, which drops all that is unsaved.
export async function reopen({wantsProposal}) {
  show(state.position, await load(state.pictures[state.position], wantsProposal));
}

export async function goToStart() {
  const start = Math.max(0, state.pictures.findIndex(({id, labelled}) =>
      location.hash ? '#' + id === location.hash : !labelled));
  if (!await showFirstSound(start, 1) && !await showFirstSound(start - 1, -1)) {
    state.whyNotOpen = 'Every picture is damaged. The list says how.';
  }
}
)js";

}  // namespace encoding::detail::program::interact::page
