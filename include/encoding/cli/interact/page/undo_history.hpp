#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// The steps that can be undone and redone, within a bound on their memory.
inline constexpr std::string_view undo_history_js = R"js(
const mostSteps = 1000;
const mostBytes = 128 * 2 ** 20;

export class UndoHistory {
  #done = [];
  #undone = [];

  get canUndo() { return this.#done.length > 0; }
  get canRedo() { return this.#undone.length > 0; }

  // A step tells its size in `bytes`. The latest is kept, however large it is.
  add(step) {
    this.#undone = [];
    this.#done.push(step);
    let bytes = this.#done.reduce((sum, each) => sum + each.bytes, 0);
    while (this.#done.length > mostSteps || (bytes > mostBytes && this.#done.length > 1)) {
      bytes -= this.#done.shift().bytes;
    }
  }

  undo() {
    this.#undone.push(this.#done.pop());
    return this.#undone.at(-1);
  }

  redo() {
    this.#done.push(this.#undone.pop());
    return this.#done.at(-1);
  }
}
)js";

}  // namespace encoding::detail::program::interact::page
