#pragma once

#include <string_view>

namespace encoding::detail::program::interact::page {

/// Saves one picture's labels beside the action queue, so that drawing goes on meanwhile.
inline constexpr std::string_view saver_js = R"js(
import {Unreachable, request} from './server.js';
import {changed} from './state.js';

const pauseMs = 1000;
const longestUnsavedMs = 30000;  // for those who never pause

export class Saver {
  failure = null;  // the last save's error
  holdsProposal = false;  // Then nothing is saved until it is accepted.
  #beganAsProposal = false;
  #picture;
  #labelMap;
  #version;
  #numbering;
  #sending = null;  // a promise, while saves are under way
  #nextSnapshot = null;
  #unansweredSnapshot = null;
  #latest = {revision: 0, withDraft: false};  // of the last save that was asked for
  #timer;
  #deadline = null;

  constructor(picture, labelMap, version, numbering) {
    this.#picture = picture;
    this.#labelMap = labelMap;
    this.#version = version;
    this.#numbering = numbering;
  }

  get isSaving() { return this.#sending !== null; }

  get isUnsaved() {
    return this.isSaving || this.#unansweredSnapshot !== null || this.#labelMap.differsFromSaved();
  }

  // It never rejects, but sets `failure`.
  save({withDraft}) {
    if (this.holdsProposal) return Promise.resolve();
    this.holdAutosave();
    this.#deadline = null;
    const {revision, draft} = this.#labelMap;
    this.#latest = {revision, withDraft: withDraft && draft !== null};
    this.#nextSnapshot = this.#labelMap.snapshot(withDraft);
    changed();
    return this.#sending ??= this.#sendAll();
  }

  acceptProposal() {
    this.holdsProposal = false;
    this.#beganAsProposal = true;
    this.#labelMap.markNothingSaved();
    this.save({withDraft: false});
  }

  // A corrected proposal is neither saved nor dropped behind the user's back.
  requireNoProposal() {
    if (this.holdsProposal) throw new Error('This is a proposal: accept it (A), or discard it (X).');
  }

  async saveBeforeLeaving() {
    this.holdAutosave();
    await this.#sending;
    if (!this.isUnsaved) return;
    this.requireNoProposal();
    await this.save({withDraft: true});
    if (this.failure) throw new Error(this.failure.message);
  }

  // An autosave leaves the draft out: it may be a wrong guess that the user is about to drop.
  planAutosave() {
    this.holdAutosave();
    if (!this.isUnsaved) {
      this.failure = this.#deadline = null;
      return;
    }
    const {revision, draft} = this.#labelMap;
    const savedDraftIsGone = this.#latest.withDraft && !draft;
    if (revision === this.#latest.revision && !savedDraftIsGone) return;
    this.#deadline ??= performance.now() + longestUnsavedMs;
    const save = () => this.save({withDraft: false});
    if (performance.now() >= this.#deadline) save();
    else this.#timer = setTimeout(save, pauseMs);
  }

  holdAutosave() { clearTimeout(this.#timer); }

  retryIfUnanswered() {
    if (this.failure instanceof Unreachable && !this.isSaving) this.save(this.#latest);
  }

  async #sendAll() {
    while (this.#nextSnapshot) {
      const snapshot = this.#nextSnapshot;
      this.#nextSnapshot = null;
      this.failure = await this.#send(snapshot).then(() => null, error => error);
    }
    this.#sending = null;
    changed();
  }

  async #send(snapshot) {
    const path = `pictures/${this.#picture.id}/labels`;
    if (this.#unansweredSnapshot) await this.#settleUnanswered(path);
    try {
      const {headers} = await request(path, new Blob([snapshot]), {
        'X-Version': this.#version, 'X-Numbering': this.#numbering,
        ...this.#beganAsProposal && {'X-Proposal': 'accepted'}});
      this.#markSaved(snapshot, headers);
    } catch (error) {
      if (error instanceof Unreachable) this.#unansweredSnapshot = snapshot;
      throw error;
    }
  }

  // A save whose answer was lost may be on disk, and would then pass for someone else's change.
  async #settleUnanswered(path) {
    const sent = this.#unansweredSnapshot;
    const {headers, bytes} = await request(path);
    const isOurs = headers.get('X-Version') !== this.#version && bytes.length === sent.length &&
                   bytes.every((label, index) => label === sent[index]);
    if (isOurs) this.#markSaved(sent, headers);
    this.#unansweredSnapshot = null;
  }

  #markSaved(snapshot, headers) {
    this.#version = headers.get('X-Version');
    this.#labelMap.markSaved(snapshot);
    this.#picture.labelled = true;
  }
}
)js";

}  // namespace encoding::detail::program::interact::page
