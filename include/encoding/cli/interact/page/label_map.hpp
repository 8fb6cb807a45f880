#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// One picture's labels and every change to them. A change costs as much as the pixels that it
/// covers, whatever the picture's size.
inline constexpr std::string_view label_map_js = R"js(
import {fillShape, noBounds, union} from './shapes.js';
import {UndoHistory} from './undo_history.js';

// Paint of one label that is undone as a whole. `replaced` holds a start, an end and the earlier
// label for each run of pixels that it has changed.
export const newCoat = label => ({label, replaced: [], bounds: noBounds});

export class LabelMap {
  // The unfinished object, {shape, clicks, box, view}, or polygon, {shape, corners}. It lies over
  // `labels` until it is finished. Undo steps share drafts, so none is ever modified.
  draft = null;
  draftLabel = 0;
  revision = 0;  // counts the changes to `labels`
  history = new UndoHistory();
  #saved;
  #rowsToCompare;  // 1 for each row that may differ from `#saved`
  #currentSnapshot = null;  // the last one, for as long as it is just what is shown
  #boundsToDraw = noBounds;

  constructor(width, labels) {
    this.width = width;
    this.height = labels.length / width;
    this.labels = labels;
    this.inDraft = new Uint8Array(labels.length);
    this.#saved = labels.slice();
    this.#rowsToCompare = new Uint8Array(this.height);
  }

  labelAt(index) { return this.inDraft[index] ? this.draftLabel : this.labels[index]; }

  setDraftLabel(label) {
    this.draftLabel = label;
    this.#touchDraft();
  }

  // It can be undone once the coat is committed.
  paint(coat, {runs, bounds}) {
    const {labels} = this;
    const countBefore = coat.replaced.length;
    for (let run = 0; run < runs.length; run += 2) {
      const end = runs[run + 1];
      for (let index = runs[run]; index < end;) {
        const start = index;
        const earlier = labels[start];
        while (index < end && labels[index] === earlier) ++index;
        if (earlier !== coat.label) coat.replaced.push(start, index, earlier);
      }
      labels.fill(coat.label, runs[run], end);
    }
    if (coat.replaced.length === countBefore) return;
    coat.bounds = union(coat.bounds, bounds);
    ++this.revision;
    this.#touch(bounds);
  }

  // Makes one undo step of a painted coat and the draft that follows it.
  commit(coat, draft = null) {
    if (coat.replaced.length === 0 && draft === this.draft) return;
    const replaced = Uint32Array.from(coat.replaced);
    this.history.add({...coat, replaced, draftBefore: this.draft, draftAfter: draft,
                      bytes: replaced.byteLength + (draft?.shape.runs.byteLength ?? 0)});
    this.#showDraft(draft);
  }

  setDraft(draft) { this.commit(newCoat(this.draftLabel), draft); }

  finishDraft() {
    if (!this.draft) return;
    const coat = newCoat(this.draftLabel);
    this.paint(coat, this.draft.shape);
    this.commit(coat);
  }

  undo() {
    if (!this.history.canUndo) return;
    const step = this.history.undo();
    this.#repaint(step, earlier => earlier);
    this.#showDraft(step.draftBefore);
  }

  redo() {
    if (!this.history.canRedo) return;
    const step = this.history.redo();
    this.#repaint(step, () => step.label);
    this.#showDraft(step.draftAfter);
  }

  // A copy of the labels to save. Do not ask `differsFromSaved` until its fate is known.
  snapshot(withDraft) {
    const copy = this.labels.slice();
    if (withDraft && this.draft) fillShape(copy, this.draft.shape, this.draftLabel);
    this.#touchDraft();
    this.#currentSnapshot = withDraft || !this.draft ? copy : null;
    return copy;
  }

  markSaved(snapshot) {
    this.#saved = snapshot;
    if (snapshot === this.#currentSnapshot) this.#rowsToCompare.fill(0);
  }

  // For labels that did not come from the disk: they differ until a snapshot is saved.
  markNothingSaved() {
    this.#saved = [];
    this.#rowsToCompare.fill(1);
  }

  differsFromSaved() {
    const rows = this.#rowsToCompare;
    const saved = this.#saved;
    for (let y = rows.indexOf(1); y >= 0; y = rows.indexOf(1, y)) {
      for (let index = y * this.width, end = index + this.width; index < end; ++index) {
        if (this.labelAt(index) !== saved[index]) return true;
      }
      rows[y] = 0;
    }
    return false;
  }

  // Where the looks have changed since the last call.
  takeBoundsToDraw() {
    const bounds = this.#boundsToDraw;
    this.#boundsToDraw = noBounds;
    return bounds;
  }

  #repaint({replaced, bounds}, labelFor) {
    if (replaced.length === 0) return;
    for (let i = 0; i < replaced.length; i += 3) {
      this.labels.fill(labelFor(replaced[i + 2]), replaced[i], replaced[i + 1]);
    }
    ++this.revision;
    this.#touch(bounds);
  }

  #showDraft(draft) {
    if (this.draft) fillShape(this.inDraft, this.draft.shape, 0);
    this.#touchDraft();
    this.draft = draft;
    if (draft) fillShape(this.inDraft, draft.shape, 1);
    this.#touchDraft();
  }

  #touchDraft() {
    if (this.draft) this.#touch(this.draft.shape.bounds);
  }

  #touch(bounds) {
    this.#boundsToDraw = union(this.#boundsToDraw, bounds);
    this.#rowsToCompare.fill(1, bounds.top, bounds.bottom);
    this.#currentSnapshot = null;
  }
}
)js";

}  // namespace encoding::detail::program::interact::page
