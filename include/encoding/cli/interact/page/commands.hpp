#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The tools, and what the buttons and keys do.
inline constexpr std::string_view commands_js = R"js(
import {brush, eraser} from './brush.js';
import {$} from './dom.js';
import {saveModel} from './learning.js';
import {goBy, goToOffered, reopen} from './navigation.js';
import {polygon} from './polygon.js';
import {model} from './prompts.js';
import {act, state} from './state.js';
import {fit, zoom} from './viewport.js';

// A tool has a `hint`, and `press(point, isLeft, isSecondClick)`. If it follows a drag, `press`
// returns {move(point), end(), cancel()}.
export const tools = {model, brush, eraser, polygon};

// A key that follows an arrow is meant for the picture that the arrow opens.
const onOpenPicture = action => () => act(() => state.open && action(state.open));

function finish({labelMap, saver}) {
  if (!labelMap.draft) return;
  if (labelMap.draft.corners?.length < 3) throw new Error('A polygon needs three corners.');
  labelMap.finishDraft();
  saver.save({withDraft: false});
}

function accept({labelMap, saver}) {
  if (!saver.holdsProposal) return;
  finish({labelMap, saver});
  saver.acceptProposal();
}

async function discard({saver}) {
  if (!saver.holdsProposal) return;
  if (saver.isUnsaved && !confirm('Discard the proposal with your corrections?')) return;
  await reopen({wantsProposal: false});
}

async function propose({saver}) {
  if (!state.learns) return;
  if (saver.isUnsaved || state.pictures[state.position].labelled) {
    throw new Error('A proposal would replace the labels that this picture has.');
  }
  await reopen({wantsProposal: true});
}

// A button runs the command whose name is its id.
export const commands = {
  model: () => { if (state.model) state.tool = 'model'; },
  brush: () => { state.tool = 'brush'; },
  eraser: () => { state.tool = 'eraser'; },
  polygon: () => { state.tool = 'polygon'; },
  smaller: () => $('size').stepDown(),
  larger: () => $('size').stepUp(),
  finish: onOpenPicture(finish),
  drop: onOpenPicture(({labelMap}) => labelMap.setDraft(null)),
  undo: onOpenPicture(({labelMap}) => labelMap.undo()),
  redo: onOpenPicture(({labelMap}) => labelMap.redo()),
  save: onOpenPicture(({saver}) => {
    saver.requireNoProposal();
    saver.save({withDraft: true});
  }),
  accept: onOpenPicture(accept),
  discard: onOpenPicture(discard),
  propose: onOpenPicture(propose),
  saveModel: () => act(saveModel),
  offered: () => act(goToOffered),
  previous: () => act(() => goBy(-1)),
  next: () => act(() => goBy(1)),
  fit,
  zoomIn: () => zoom(Math.SQRT2),
  zoomOut: () => zoom(Math.SQRT1_2),
  help: () => { $('shortcuts').hidden = !$('shortcuts').hidden; },
};
)js";

}  // namespace encoding::detail::program::interact::page
