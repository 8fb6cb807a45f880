#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Asks the server what it has encoded and what it has found damaged.
inline constexpr std::string_view progress_js = R"js(
import {Unreachable, requestJson} from './server.js';
import {changed, state} from './state.js';

const pollMs = 1000;

export const progress = {
  ready: new Set(),  // ids
  isEncoding: false,
  learning: null,  // {pictures, fitting, failure, scored, miou}, if a model learns
  // Reasons by id: what the server has found by itself, and what it has refused to this page.
  damaged: new Map(),
  refused: new Map(),
};

export const damageOf = ({id}) => progress.refused.get(id) ?? progress.damaged.get(id);

// It runs outside the action queue, so that it holds up nothing.
export async function pollProgress() {
  try {
    const {ready, damaged, encoding, learning} = await requestJson('progress');
    progress.ready = new Set(ready);
    progress.damaged = new Map(Object.entries(damaged));
    progress.isEncoding = encoding;
    progress.learning = learning;
    if (state.failure === new Unreachable().message) state.failure = null;
    state.open?.saver.retryIfUnanswered();
    changed();
  } catch {
    // The user hears of an absent server when it matters: at a click or a save.
  }
  setTimeout(pollProgress, pollMs);
}
)js";

}  // namespace encoding::detail::program::interact::page
