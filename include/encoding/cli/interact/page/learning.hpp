#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Shows a proposal's banner, and how far the model that makes proposals has come.
inline constexpr std::string_view learning_js = R"js(
import {$, setText} from './dom.js';
import {progress} from './progress.js';
import {requestJson} from './server.js';
import {state} from './state.js';

const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

export async function saveModel() {
  const {file} = await requestJson('model', '');
  setText($('model-file'), `Saved as ${file}`);
}

function learningText({failure, pictures, fitting}) {
  if (failure) return `The model has stopped learning: ${failure}`;
  if (pictures === 0) return fitting ? 'Learning\u2026' : 'Save a mask, and the model learns.';
  return `Learned from ${counted(pictures, 'mask')}${fitting ? '; learning\u2026' : ''}`;
}

export function drawLearning() {
  const {learning} = progress;
  $('proposal').hidden = !state.open?.saver.holdsProposal;
  $('learning').hidden = !learning;
  if (!learning) return;
  setText($('learned'), learningText(learning));
  setText($('score'), learning.scored === 0 ? '' :
      `Last ${counted(learning.scored, 'proposal')}: ` +
      `mIoU ${learning.miou.toFixed(2)} before correction`);
  $('saveModel').disabled = learning.pictures === 0;
  $('propose').disabled = learning.pictures === 0 || !state.open ||
                          state.pictures[state.position].labelled || state.open.saver.isUnsaved;
}
)js";

}  // namespace encoding::detail::program::interact::page
